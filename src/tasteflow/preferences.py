"""How far a stated preference moves a model's lists."""

from typing import Any

from tasteflow.arrays import Ints
from tasteflow.histories import Histories
from tasteflow.metrics import overlap
from tasteflow.models.base import Model
from tasteflow.ranking import by_popularity, rank
from tasteflow.weights import Target, coefficients


def shifts_by_aspect(model: Model[Any], users: Histories, counts: Ints, n: int) -> list[float]:
    """For each aspect, the share of entries that change when its weight goes from equal to double."""
    aspects, fallback = range(users.ratings.shape[1] - 1), by_popularity(counts)

    def lists(doubled: int | None) -> Ints:
        weights = tuple(2.0 if aspect == doubled else 1.0 for aspect in aspects)
        return rank(model.mix(Target(weights, "half", coefficients(weights, "half"))), users, n, fallback).items

    if not aspects:
        return []
    equal = lists(None)
    shared = [overlap(lists(aspect), equal) for aspect in aspects]
    return [0.0 if share is None else 1 - share for share in shared]
