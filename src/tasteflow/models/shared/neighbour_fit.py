"""What the neighbour models' fits share."""

import numpy as np

from tasteflow.data.feedback import neutral_rating
from tasteflow.data.scale import MIDDLE
from tasteflow.data.training import TrainingSet
from tasteflow.kernels.arrays import Arrays, Floats, coarsened
from tasteflow.models.base import Executor
from tasteflow.models.bias.fit import fit_biases
from tasteflow.models.shared.neighbours import NeighbourSettings
from tasteflow.models.shared.similarity import Norms, Values, nearest_items

_ABOVE_NEUTRAL = 0.75
"""On usual data this gives the middle of the scale."""


def fit_neighbours(
    data: TrainingSet, values: Values, norms: Norms, settings: NeighbourSettings, executor: Executor
) -> Arrays:
    graph = nearest_items(data, values, executor, keep=settings.neighbours, shrinkage=settings.shrinkage, norms=norms)
    graph = graph._replace(similarities=coarsened(graph.similarities))
    middling = np.array([neutral_rating(data.target) + _ABOVE_NEUTRAL], np.float32)
    return graph.arrays("neighbours") | fit_biases(data.histories, data.item_counts).arrays() | {"middling": middling}


def item_means(data: TrainingSet) -> Floats:
    """Plain means; that of all the ratings for an item with none."""
    counts = np.append(data.item_counts, 0)[:, None]
    by_column = data.histories.sums_by_item(
        len(counts), lambda part: {str(column): each for column, each in enumerate(part.users.ratings.T)}
    )
    sums = np.column_stack(list(by_column.values()))
    overall = sums.sum(axis=0) / counts.sum() if counts.any() else MIDDLE
    return np.where(counts > 0, sums / np.maximum(counts, 1), overall).astype(np.float32)
