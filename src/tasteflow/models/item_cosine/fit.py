"""The fits for `item-cosine` and its textbook form."""

from operator import attrgetter

import numpy as np

from tasteflow.data.training import TrainingSet
from tasteflow.kernels.arrays import Arrays, Floats
from tasteflow.models.base import Executor
from tasteflow.models.shared.neighbour_fit import fit_neighbours, item_means
from tasteflow.models.shared.neighbours import NeighbourSettings, SimilaritySettings
from tasteflow.models.shared.similarity import nearest_items


def fit(data: TrainingSet, settings: NeighbourSettings, executor: Executor) -> Arrays:
    return fit_neighbours(data, attrgetter("target"), "co-raters", settings, executor)


def fit_textbook(data: TrainingSet, settings: SimilaritySettings, executor: Executor) -> Arrays:
    graph = nearest_items(data, _raw_ratings, executor, keep=data.n_items, shrinkage=0, norms="co-raters")
    return graph.arrays("neighbours") | {"item_means": item_means(data)}


def _raw_ratings(data: TrainingSet) -> Floats:
    raw = data.scale.to_user(data.target.astype(float))
    raw[np.abs(raw) < 1e-6 * data.scale.unit] = 0  # a raw zero must have a norm of exactly zero
    return raw / data.scale.unit
