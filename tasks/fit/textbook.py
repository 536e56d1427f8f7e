"""Fits for the textbook neighbour models."""

import numpy as np
from scipy.sparse import csr_array
from tasteflow.tasks.fit.data import FitData
from tasteflow.tasks.fit.neighbours import user_centred
from tasteflow.tasks.fit.similarity import nearest_items

from tasteflow.arrays import Arrays, Floats
from tasteflow.models.neighbours import SimilaritySettings
from tasteflow.models.textbook import TextbookAdjustedSettings
from tasteflow.scale import HIGHEST, LOWEST


def fit_cosine(data: FitData, settings: SimilaritySettings) -> Arrays:
    raw = data.scale.to_user(data.target.astype(float))
    raw[np.abs(raw) < 1e-6 * data.scale.unit] = 0  # a raw zero must have a norm of exactly zero
    graph = nearest_items(data, raw / data.scale.unit, keep=data.n_items, shrinkage=0, norms="co-raters")
    return graph.arrays("neighbours") | {"item_means": _item_means(data)}


def fit_adjusted(data: FitData, settings: TextbookAdjustedSettings) -> Arrays:
    graph = nearest_items(
        data, user_centred(data), keep=settings.neighbours, shrinkage=0, norms="raters", any_sign=True
    )
    means, zero = _item_means(data), data.scale.to_model(0.0)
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


def _item_means(data: FitData) -> Floats:
    """Plain means; that of all the ratings for an item with none."""
    users, counts = data.histories, np.append(data.item_counts, 0)[:, None]
    sums = np.column_stack([np.bincount(users.items, column, len(counts)) for column in users.ratings.T])
    overall = sums.sum(axis=0) / counts.sum() if counts.any() else (LOWEST + HIGHEST) / 2
    return np.where(counts > 0, sums / np.maximum(counts, 1), overall).astype(np.float32)
