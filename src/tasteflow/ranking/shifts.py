"""How far a stated preference moves a model's lists."""

from collections.abc import Callable

from tasteflow.data.histories import Histories
from tasteflow.data.weights import Target, coefficients
from tasteflow.kernels.arrays import Ints
from tasteflow.ranking.tiles import Scorer
from tasteflow.ranking.top_n import by_popularity, list_overlap, rank


def shifts_by_aspect(mix: Callable[[Target], Scorer], users: Histories, counts: Ints, n: int) -> list[float]:
    """For each aspect, the share of entries that change when its weight goes from equal to double."""
    aspects, fallback = range(users.ratings.shape[1] - 1), by_popularity(counts)

    def lists(doubled: int | None) -> Ints:
        weights = tuple(2.0 if aspect == doubled else 1.0 for aspect in aspects)
        return rank(mix(Target(weights, "half", coefficients(weights, "half"))), users, n, fallback).items

    if not aspects:
        return []
    equal = lists(None)
    shared = [list_overlap(lists(aspect), equal) for aspect in aspects]
    return [0.0 if share is None else 1 - share for share in shared]
