"""The fit for `hybrid`: each item's standing, what follows what, and what it is like.

Only accounts with some history count towards an item's standing.
"""

import operator
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from tasteflow.data.feedback import informative
from tasteflow.data.histories import Partition
from tasteflow.data.scale import LIKED
from tasteflow.data.times import HALF_LIFE, ages, latest, trend
from tasteflow.data.training import TrainingSet
from tasteflow.kernels.arrays import Arrays, Floats, Ints, Mask
from tasteflow.kernels.graph import Graph
from tasteflow.kernels.partitions import even_partitions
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
    age = ages(users, period) if period and np.isfinite(latest(users.known_times)) else None
    is_heard = informative(users.lengths)
    sums = users.sums_by_item(data.n_items, partial(_terms, is_heard, age))
    counts = sums["heard"]

    def item_means(of: str, over: str, damping: float = _DAMPING, usual: float | None = None) -> Floats:
        usual = sums[of].sum() / max(sums[over].sum(), 1) if usual is None else usual
        means: Floats = (sums[of] + damping * usual) / (sums[over] + damping)
        return means

    popularity, nothing = _log_shares(counts), np.zeros(data.n_items)
    signals = dict.fromkeys(OF_ITEMS, nothing) | {
        "popularity": popularity - np.average(popularity, weights=counts + 1e-9),
        "liked_share": np.log(item_means("likes", "heard_rated") + 0.01),
        "crowd": item_means("crowd", "heard"),
        "new": data.item_counts == 0,
    }
    standing, lateness = _STANDING * _of_leader(counts), 0.0
    first_times: Floats = nothing
    parts: list[Callable[[], Arrays]] = [lambda: {"vectors": embed(data)}]
    if period and age is not None:
        signals["trend"] = _log_shares(sums["recent_people"]) - popularity
        signals["slow_trend"] = _log_shares(sums["fairly_recent"]) - popularity
        if data.log:
            logged = data.log.sums_by_item(data.n_items, partial(_terms, is_heard, ages(data.log, period)))
            signals["repeat_trend"] = _log_shares(logged["recent"]) - _log_shares(sums["recent"])
        signals["age"] = np.log1p(item_means("age", "heard", damping=0.1))
        standing = _TIMED_STANDING * _of_leader(trend(users, data.n_items, period))
        first_times, lateness = _first_times(data, age, period)
        parts.insert(0, lambda: sequels(data, age))
    fitted = Graph.empty(data.n_items).arrays("follows") | choose_newcomers(data, settings.new_share)
    if data.features:
        by_feature = data.features.index((counts + 1) ** 0.15, _ITEMS_PER_FEATURE)
        fitted |= data.features.arrays() | by_feature.arrays("by_feature")
        parts.append(lambda: {"fans_vectors": embed(replace(data, features=None))})
    for arrays in executor.map(operator.call, parts):
        fitted |= arrays

    # Undoes what accounts with no history did to the rater's opinion of an item.
    usual = sums["heard_ratings"].sum() / max(sums["heard_rated"].sum(), 1)
    corrections = item_means("heard_ratings", "heard_rated") - item_means("ratings", "rated", usual=usual)
    return fitted | {
        "item_signals": np.column_stack(list(signals.values())).astype(np.float32),
        "standing": standing.astype(np.float32),
        "corrections": corrections.astype(np.float32),
        "commonness": np.sqrt(counts + 10).astype(np.float32),
        "first_times": first_times,
        "now": np.array([max(latest(data.activity.known_times), 0.0)]),
        "period": np.array([period or 0.0]),
        "usual_lateness": np.array([lateness]),
        "columns": np.array([users.ratings.shape[1]]),
    }


def _terms(is_heard: Mask, ages: Floats | None, part: Partition) -> Arrays:
    """What each rating adds to its item's sums."""
    users = part.users
    heard, ratings, rated = (
        is_heard[part.rows].repeat(users.lengths).astype(float),
        users.ratings[:, 0],
        ~users.is_event,
    )
    terms = {
        "heard": heard,
        "crowd": heard * np.log1p(users.lengths).repeat(users.lengths),
        "rated": rated,
        "ratings": rated * ratings,
        "heard_rated": (heard_rated := heard * rated),
        "heard_ratings": heard_rated * ratings,
        "likes": heard_rated * (ratings >= LIKED),
    }
    if ages is None:
        return terms
    age = ages[part.entries]
    recent = heard * np.exp2(-age / HALF_LIFE)
    # Someone who rates a hundred items in one sitting says less about today than a hundred people do.
    sitting = np.sqrt(np.bincount(users.rows, recent, len(users)) + 1).repeat(users.lengths)
    return terms | {
        "age": heard * age,
        "recent": recent,
        "recent_people": recent / sitting,
        "fairly_recent": heard * np.exp2(-age / _SLOW_HALF_LIFE),
    }


def _first_times(data: TrainingSet, age: Floats, period: float) -> tuple[Floats, float]:
    """When each item was first rated; and the ratings' mean log of the periods since then."""
    now, items, partitions = latest(data.histories.known_times), data.histories.items, even_partitions(len(age))
    first_times = np.full(data.n_items, now)
    for each in partitions:
        np.minimum.at(first_times, items[each], now - age[each] * period)
    waited = (np.log1p((now - age[each] * period - first_times[items[each]]) / period).sum() for each in partitions)
    return first_times, float(sum(waited)) / len(age)


def _log_shares(sums: Floats) -> Floats:
    return np.log(sums / (sums.sum() or 1) + min(1e-4, 1 / len(sums)))


def _of_leader(amounts: Floats | Ints) -> Floats:
    return np.sqrt(amounts / (amounts.max() or 1) + 1e-12)
