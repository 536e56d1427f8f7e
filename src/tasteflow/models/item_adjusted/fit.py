"""The fits for `item-adjusted` and its textbook form. An unrated item counts as 0."""

import numpy as np
from scipy.sparse import csr_array

from tasteflow.data.training import TrainingSet
from tasteflow.kernels.arrays import Arrays, Floats
from tasteflow.models.base import Executor
from tasteflow.models.item_adjusted import TextbookAdjustedSettings
from tasteflow.models.shared.neighbour_fit import fit_neighbours, item_means
from tasteflow.models.shared.neighbours import NeighbourSettings
from tasteflow.models.shared.similarity import nearest_items


def fit(data: TrainingSet, settings: NeighbourSettings, executor: Executor) -> Arrays:
    return fit_neighbours(data, user_centred, "raters", settings, executor)


def fit_textbook(data: TrainingSet, settings: TextbookAdjustedSettings, executor: Executor) -> Arrays:
    graph = nearest_items(
        data, user_centred, executor, keep=settings.neighbours, shrinkage=0, norms="raters", any_sign=True
    )
    means, zero = item_means(data), data.scale.to_model(0.0)
    starts = np.append(graph.starts, graph.starts[-1])
    similarities = csr_array((graph.similarities.astype(float), graph.items, starts), (len(means), len(means)))
    totals = similarities.sum(axis=1)
    blank = means + similarities @ (zero - means) / np.where(totals == 0, 1, totals)[:, None]
    return graph.arrays("neighbours") | {
        "item_means": means,
        "blank_ratings": blank.astype(np.float32),
        "totals": totals.astype(np.float32),
        "zero": np.array([zero], np.float32),
    }


def user_centred(data: TrainingSet) -> Floats:
    users, rows = data.histories, data.histories.rows
    means = np.bincount(rows, data.target, len(users)) / np.maximum(users.lengths, 1)
    centred: Floats = data.target - means[rows]
    return centred
