"""Fits for `item-cosine` and `item-adjusted`."""

import numpy as np
from tasteflow.tasks.fit.baselines import fit_biases
from tasteflow.tasks.fit.data import FitData
from tasteflow.tasks.fit.similarity import Norms, nearest_items

from tasteflow.arrays import Arrays, Floats
from tasteflow.models.neighbours import CosineSettings


def fit_cosine(data: FitData, settings: CosineSettings) -> Arrays:
    """The cosine of two items' ratings, over their co-raters only."""
    return _fit(data, data.target, settings, norms="co-raters")


def fit_adjusted(data: FitData, settings: CosineSettings) -> Arrays:
    """The cosine of ratings less their user's mean, with unrated as 0."""
    return _fit(data, user_centred(data), settings, norms="raters")


def _fit(data: FitData, values: Floats, settings: CosineSettings, norms: Norms) -> Arrays:
    graph = nearest_items(data, values, keep=settings.neighbours, shrinkage=settings.shrinkage, norms=norms)
    return graph.arrays("neighbours") | fit_biases(data.histories, data.item_counts).arrays()


def user_centred(data: FitData) -> Floats:
    users, rows = data.histories, data.histories.rows
    means = np.bincount(rows, data.target, len(users)) / np.maximum(users.lengths, 1)
    centred: Floats = data.target - means[rows]
    return centred
