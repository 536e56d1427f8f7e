"""The fit for `hybrid`: each item's standing, what follows what, and what it is like.

Only accounts with some history count towards an item's standing.
"""

import operator
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from tasteflow.data.feedback import informative
from tasteflow.data.scale import LIKED
from tasteflow.data.times import HALF_LIFE, ages, latest, trend
from tasteflow.data.training import TrainingSet
from tasteflow.kernels.arrays import Arrays, Floats, Ints
from tasteflow.kernels.graph import Graph
from tasteflow.models.base import Executor
from tasteflow.models.hybrid.embedding import embed
from tasteflow.models.hybrid.newcomers import choose_newcomers
from tasteflow.models.hybrid.sequels import sequels
from tasteflow.models.hybrid.settings import HybridSettings
from tasteflow.models.hybrid.signals import OF_ITEMS

_DAMPING = 10.0
"""Ratings' worth of pull towards the overall mean, on an item's means."""
_SLOW_HALF_LIFE = 1.5
"""In periods."""
_STANDING, _TIMED_STANDING = 0.1, 1.0
"""What the leading item's standing counts in the shortlist, where the user's strongest evidence counts 1."""
_ITEMS_PER_FEATURE = 64


def fit(data: TrainingSet, settings: HybridSettings, executor: Executor) -> Arrays:
    users, period = data.histories, data.period if data.chronological else None
    heard, ratings = informative(users.lengths).repeat(users.lengths).astype(float), users.ratings[:, 0]
    counts, rated = np.bincount(users.items, heard, data.n_items), ~users.is_event

    def item_means(values: Floats, counted: Floats = heard, damping: float = _DAMPING) -> Floats:
        usual = values @ (weights := heard * (counted > 0)) / max(weights.sum(), 1)
        sums, totals = (np.bincount(users.items, each, data.n_items) for each in (values * counted, counted))
        means: Floats = (sums + damping * usual) / (totals + damping)
        return means

    def log_shares(weights: Floats, items: Ints = users.items) -> Floats:
        sums = np.bincount(items, weights, data.n_items)
        return np.log(sums / (sums.sum() or 1) + min(1e-4, 1 / data.n_items))

    popularity, nothing = log_shares(heard), np.zeros(data.n_items)
    signals = dict.fromkeys(OF_ITEMS, nothing) | {
        "popularity": popularity - np.average(popularity, weights=counts + 1e-9),
        "liked_share": np.log(item_means((ratings >= LIKED).astype(float), heard * rated) + 0.01),
        "crowd": item_means(np.log1p(users.lengths).repeat(users.lengths)),
        "new": data.item_counts == 0,
    }
    standing, first_times, lateness = _STANDING * _of_leader(counts), nothing, 0.0
    parts: list[Callable[[], Arrays]] = [lambda: {"vectors": embed(data)}]
    if period and not np.isnan(users.known_times).all():
        age = ages(users, period)
        recent = heard * np.exp2(-age / HALF_LIFE)
        # Someone who rates a hundred items in one sitting says less about today than a hundred people do.
        recent /= np.sqrt(np.bincount(users.rows, recent, len(users)) + 1).repeat(users.lengths)
        signals["trend"] = log_shares(recent) - popularity
        signals["slow_trend"] = log_shares(heard * np.exp2(-age / _SLOW_HALF_LIFE)) - popularity
        if log := data.log:
            lately = informative(users.lengths).repeat(log.lengths) * np.exp2(-ages(log, period) / HALF_LIFE)
            signals["repeat_trend"] = log_shares(lately, log.items) - log_shares(heard * np.exp2(-age / HALF_LIFE))
        signals["age"] = np.log1p(item_means(age, damping=0.1))
        standing = _TIMED_STANDING * _of_leader(trend(users, data.n_items, period))
        times = latest(users.known_times) - age * period
        first_times = np.full(data.n_items, times.max())
        np.minimum.at(first_times, users.items, times)
        waited = np.log1p((times - first_times[users.items]) / period)
        lateness = waited.mean()
        parts.insert(0, lambda: sequels(data, age))
    fitted = Graph.empty(data.n_items).arrays("follows") | choose_newcomers(data, settings.new_share)
    if data.features:
        by_feature = data.features.index((counts + 1) ** 0.15, _ITEMS_PER_FEATURE)
        fitted |= data.features.arrays() | by_feature.arrays("by_feature")
        parts.append(lambda: {"fans_vectors": embed(replace(data, features=None))})
    for arrays in executor.map(operator.call, parts):
        fitted |= arrays

    return fitted | {
        "item_signals": np.column_stack(list(signals.values())).astype(np.float32),
        "standing": standing.astype(np.float32),
        # Undoes what accounts with no history did to the rater's opinion of an item.
        "corrections": (item_means(ratings, heard * rated) - item_means(ratings, 1.0 * rated)).astype(np.float32),
        "commonness": np.sqrt(counts + 10).astype(np.float32),
        "first_times": first_times,
        "now": np.array([max(latest(data.activity.known_times), 0.0)]),
        "period": np.array([period or 0.0]),
        "usual_lateness": np.array([lateness]),
        "columns": np.array([users.ratings.shape[1]]),
    }


def _of_leader(amounts: Floats | Ints) -> Floats:
    return np.sqrt(amounts / (amounts.max() or 1) + 1e-12)
