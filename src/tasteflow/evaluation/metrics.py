"""Accuracy of ratings and of lists: first for each user, then pooled."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tasteflow.data.histories import Histories, pair_keys
from tasteflow.data.scale import LIKED, Scale
from tasteflow.data.weights import Target, mixed
from tasteflow.evaluation.significance import LIST_METRICS
from tasteflow.kernels.arrays import Arrays, Floats, Ints, Mask, take_rows
from tasteflow.models.base import Rater


@dataclass(frozen=True)
class HeldOut:
    """Ratings that a fit has not seen, with a row for each row of the histories that it has."""

    ratings: Histories
    truth: Floats
    """Each rating under the weights being measured."""
    relevant: Mask
    """Liked, and new to the user."""

    @classmethod
    def of(cls, ratings: Histories, truth: Floats) -> HeldOut:
        return cls(ratings, truth, truth >= LIKED)

    @property
    def liked(self) -> Mask:
        return self.truth >= LIKED

    def without_events(self) -> HeldOut:
        rated = slice(None) if self.ratings.events is None else ~self.ratings.is_event
        return HeldOut(self.ratings.without_events(), self.truth[rated], self.relevant[rated])

    def block(self, rows: slice) -> HeldOut:
        span = slice(self.ratings.starts[rows.start], self.ratings.starts[rows.stop])
        return HeldOut(self.ratings.block(rows), self.truth[span], self.relevant[span])

    def take(self, rows: Ints) -> HeldOut:
        kept = take_rows(self.ratings.starts[rows], self.ratings.starts[rows + 1])[1]
        return HeldOut(self.ratings.take(rows), self.truth[kept], self.relevant[kept])

    def sum_by_user(self, values: NDArray[Any]) -> Floats:
        return np.bincount(self.ratings.rows, values, len(self.ratings)).astype(float)


def rating_errors(
    model: Rater[Any], users: Histories, held: HeldOut, target: Target, scales: Sequence[Scale]
) -> Arrays:
    """Each user's summed errors in the ratings' own units: for the target, then for each column."""
    held = held.without_events()
    predicted = model.predict(users, held.ratings.pairs)
    compared = {"": (mixed(predicted, target), held.truth, scales[0])}
    if model.settings.takes_weights:
        for column, scale in enumerate(scales):
            compared[f"_{column}"] = (predicted[:, column], held.ratings.ratings[:, column], scale)
    sums: Arrays = {}
    for suffix, (guess, truth, scale) in compared.items():
        errors = scale.report(guess, model.clips) - scale.report(truth, clip=False)
        sums[f"squared_error{suffix}"] = held.sum_by_user(errors**2)
        sums[f"absolute_error{suffix}"] = held.sum_by_user(np.abs(errors))
    return sums


def list_quality(lists: Ints, held: HeldOut, scale: Scale) -> Arrays:
    """Each user's nDCG, recall and precision; NaN for a user with no relevant item."""
    n = lists.shape[1]
    keys = held.ratings.pairs.keys
    wanted = pair_keys(np.arange(len(lists))[:, None], lists)
    places = np.searchsorted(keys, wanted)
    hit = np.append(keys, -2)[places] == wanted
    ratings = np.append(held.truth, 0)[places]
    found = hit & np.append(held.relevant, False)[places]
    hit &= ~np.append(held.ratings.is_event, False)[places]

    relevant = held.sum_by_user(held.relevant).astype(int)
    discounts = 1 / np.log2(np.arange(2, n + 2))
    ideal = np.append(np.nan, np.cumsum(discounts))[np.minimum(relevant, n)]
    undefined = np.where(relevant > 0, 1, np.nan)
    return {
        "ndcg": found @ discounts / ideal,
        "recall": found.sum(axis=1) / (relevant * undefined),
        "precision": found.sum(axis=1) / (n * undefined),
        "hits": hit.sum(axis=1),
        "hit_ratings": (scale.report(ratings, clip=False) * hit).sum(axis=1),
    }


def visitors_apart(quality: Arrays, visitors: Mask) -> Arrays:
    """Users with no history all get one list, so they have an nDCG of their own and count in no other metric."""
    returning = {
        name: np.where(visitors, np.nan if name in LIST_METRICS else 0, each) for name, each in quality.items()
    }
    return returning | {"visitor_ndcg": np.where(visitors, quality["ndcg"], np.nan)}


def mean_of_known(values: Floats) -> float | None:
    known = values[~np.isnan(values)]
    return float(known.mean()) if len(known) else None


def summarise(per_user: Mapping[str, NDArray[Any]], columns: Sequence[str]) -> dict[str, Any]:
    """Errors are pooled over ratings, list metrics averaged over users. What is undefined is None."""

    def errors(suffix: str) -> dict[str, float | None]:
        count = per_user["held_out"].sum() if f"squared_error{suffix}" in per_user else 0
        if not count:
            return {"rmse": None, "mae": None}
        return {
            "rmse": float(np.sqrt(per_user[f"squared_error{suffix}"].sum() / count)),
            "mae": float(per_user[f"absolute_error{suffix}"].sum() / count),
        }

    hits = per_user["hits"].sum()
    return {
        **errors(""),
        **{name: mean_of_known(per_user.get(name, np.empty(0))) for name in (*LIST_METRICS, "visitor_ndcg")},
        "liked": float(per_user["hit_ratings"].sum() / hits) if hits else None,
        "columns": {name: errors(f"_{column}") for column, name in enumerate(columns)},
    }


def catalogue_use(lists: Ints, counts: Ints, held_counts: Ints) -> dict[str, float | None]:
    """The share of items ever listed; and listed items' mean count over that of the items really rated."""
    listed, usual = lists[lists >= 0], np.append(counts, 0.0) @ held_counts / max(held_counts.sum(), 1)
    return {
        "coverage": np.count_nonzero(np.bincount(listed)) / len(counts) if len(listed) else None,
        "popularity": float(counts[listed].mean() / usual) if len(listed) and usual else None,
    }
