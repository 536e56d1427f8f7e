"""The one ranking routine: exclusions, filters, ties and the fallback.

Queries, evaluation and export all call `rank`; one user is a batch of one.
"""

from dataclasses import dataclass, replace

import numpy as np

from tasteflow.data.histories import Histories, Pairs, pair_keys
from tasteflow.data.scale import HIGHEST, MIDDLE
from tasteflow.kernels.arrays import Floats, Ints, Mask, frozen
from tasteflow.kernels.jit import kernel
from tasteflow.ranking.tiles import Scorer

NO_ITEM = -1
_AVOIDED = 100


@dataclass(frozen=True)
class Lists:
    """Users × places, best first. A list ends in NO_ITEM only when no item is left to offer."""

    items: Ints
    scores: Floats
    """NaN where the fallback filled the place."""

    @property
    def filled(self) -> Mask:
        return np.not_equal(self.items, NO_ITEM)


def rank(
    scorer: Scorer,
    users: Histories,
    n: int,
    fallback: Ints,
    excluded: Pairs | None = None,
    allowed: Mask | None = None,
) -> Lists:
    """Each user's `n` best items. Ties go to the lower dense ID.

    `fallback` lists every item in the order used where the model has nothing to go on: for a user
    with no history, and for places left when the model's scores run out. `excluded` is ascending
    within each user, and defaults to what they rated.
    """
    n = min(n, len(fallback))
    excluded = excluded or users.pairs
    if allowed is not None and hasattr(scorer, "within"):
        scorer = scorer.within(allowed)
    allowed = frozen(np.ones(len(fallback), np.bool_) if allowed is None else allowed)
    items = np.full((len(users), n), NO_ITEM, np.int32)
    scores = np.full((len(users), n), -np.inf, np.float32)
    # An infinite floor turns every score away.
    floors = np.where(users.lengths > 0, np.float32(-np.inf), np.float32(np.inf))
    for rows, tile_items, tile in scorer.tiles(users, floors):
        _offer(rows, frozen(tile_items), tile, excluded.starts, excluded.items, allowed, items, scores, floors)
    _sort(items, scores)
    if len(short := (items[:, -1] == NO_ITEM).nonzero()[0]):
        fallback = frozen(getattr(scorer, "fallback", fallback))  # only now, as a scorer makes its own on first use
        if (
            getattr(scorer, "signed", False)
            and (avoided := _kin_of_dislikes(scorer, users, short, fallback)) is not None
        ):
            both = Histories.from_keys(np.union1d(excluded.keys, avoided), None, len(users))
            _fill(fallback, both.starts, both.items, allowed, items)
        _fill(fallback, excluded.starts, excluded.items, allowed, items)
    return Lists(items, scores)


def _kin_of_dislikes(scorer: Scorer, users: Histories, rows: Ints, fallback: Ints) -> Ints | None:
    """As `pair_keys`: what these users would be offered if they had loved what they disliked. It goes last."""
    theirs = users.take(rows)
    disliked = theirs.where(theirs.ratings[:, 0] < MIDDLE)
    if not len(disliked.items):
        return None
    lists = rank(scorer, replace(disliked, ratings=np.full_like(disliked.ratings, HIGHEST)), _AVOIDED, fallback)
    return pair_keys(rows[:, None], lists.items)[~np.isnan(lists.scores)]


def by_popularity(counts: Ints | Floats) -> Ints:
    return np.argsort(-counts.astype(float), kind="stable").astype(np.uint32)


def list_overlap(lists: Ints, others: Ints) -> float | None:
    """The share of the entries of `lists` that are also in the same user's other list."""
    rows, filled = np.arange(len(lists))[:, None], lists >= 0
    shared = np.isin(pair_keys(rows, lists)[filled], pair_keys(rows, others), kind="sort")
    return float(shared.mean()) if len(shared) else None


@kernel
def _offer(
    rows: Ints,
    tile_items: Ints,
    tile: Floats,
    excluded_starts: Ints,
    excluded: Ints,
    allowed: Mask,
    best_items: Ints,
    best_scores: Floats,
    floors: Floats,
) -> None:
    """Merge a tile into each user's heap, whose root is the worst item kept."""
    for t in range(len(rows)):
        row = rows[t]
        scores, heap_items, heap_scores = tile[t], best_items[row], best_scores[row]
        banned = excluded[excluded_starts[row] : excluded_starts[row + 1]]
        floor, line = floors[row], tile_items[t if len(tile_items) > 1 else 0]
        for start in range(0, len(scores), 64):
            # Few scores reach the floor, and this test for one vectorises.
            stretch = scores[start : start + 64]
            reached = np.int32(0)
            for j in range(len(stretch)):
                reached = np.int32(reached | np.int32(stretch[j] >= floor))
            if not reached:
                continue
            for j in range(len(stretch)):
                score = stretch[j]
                if score >= floor:
                    item = np.int32(line[start + j])
                    wins = score > floor or item < heap_items[0]
                    if wins and allowed[item] and not _contains(banned, item):
                        _replace_root(heap_items, heap_scores, len(heap_items), item, score)
                        floor = heap_scores[0]
        floors[row] = floor


@kernel
def _sort(items: Ints, scores: Floats) -> None:
    """Each heap, best first, with a score of NaN in the places that are left empty."""
    for row in range(len(items)):
        row_items, row_scores = items[row], scores[row]
        for size in range(len(row_items) - 1, 0, -1):
            item, score = row_items[size], row_scores[size]
            row_items[size], row_scores[size] = row_items[0], row_scores[0]
            _replace_root(row_items, row_scores, size, item, score)
        for place in range(len(row_items)):
            if row_items[place] == NO_ITEM:
                row_scores[place] = np.nan


@kernel
def _fill(fallback: Ints, excluded_starts: Ints, excluded: Ints, allowed: Mask, items: Ints) -> None:
    """The empty places of each list, from the fallback."""
    n = items.shape[1]
    listed = np.zeros(len(allowed), np.bool_)
    for row in range(len(items)):
        row_items, taken = items[row], 0
        if row_items[n - 1] != NO_ITEM:
            continue
        while row_items[taken] != NO_ITEM:
            listed[row_items[taken]] = True
            taken += 1
        banned = excluded[excluded_starts[row] : excluded_starts[row + 1]]
        place = taken
        for spare in fallback:
            if allowed[spare] and not listed[spare] and not _contains(banned, np.int32(spare)):
                row_items[place] = spare
                place += 1
                if place == n:
                    break
        for place in range(taken):
            listed[row_items[place]] = False


@kernel
def _replace_root(items: Ints, scores: Floats, size: int, item: np.int32, score: float) -> None:
    at = 0
    while 2 * at + 1 < size:
        child, other = 2 * at + 1, 2 * at + 2
        if other < size and _worse(scores[other], items[other], scores[child], items[child]):
            child = other
        if not _worse(scores[child], items[child], score, item):
            break
        items[at], scores[at] = items[child], scores[child]
        at = child
    items[at], scores[at] = item, score


@kernel
def _worse(score: float, item: np.int32, other_score: float, other_item: np.int32) -> bool:
    return bool((score < other_score) | ((score == other_score) & (item > other_item)))


@kernel
def _contains(ascending: Ints, item: np.int32) -> bool:
    low, high = 0, len(ascending)
    while low < high:
        middle = (low + high) >> 1
        if ascending[middle] < item:
            low = middle + 1
        else:
            high = middle
    return bool(low < len(ascending) and ascending[low] == item)
