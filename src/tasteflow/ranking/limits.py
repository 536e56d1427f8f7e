"""Limits that depend on the user or on the rest of their list, and so cannot be a mask of items."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tasteflow.kernels.arrays import Ints, Mask, entry_rows, even_blocks
from tasteflow.kernels.jit import kernel
from tasteflow.ranking.top_n import NO_ITEM, Lists

_FIRST_DEPTH, _DEEPER = 4, 8
_MOST_PLACES = 1 << 21
"""Ranked at a time."""


class Caps(NamedTuple):
    """Item i is in `groups[starts[i]:starts[i + 1]]`, and a list may hold `most[g]` items of group g."""

    starts: Ints
    groups: Ints
    most: Ints

    def __and__(self, other: Caps) -> Caps:
        order = np.argsort(np.concatenate([entry_rows(self.starts), entry_rows(other.starts)]), kind="stable")
        groups = np.concatenate([self.groups, other.groups + len(self.most)])
        return Caps(self.starts + other.starts, groups[order], np.concatenate([self.most, other.most]))

    def within(self, items: Ints, wanted: Mask) -> Mask:
        """Going down each list, the `wanted` places whose groups all still have room."""
        return _within(*self, items, wanted)


def rank_within(
    rank: Callable[[Ints, int], Lists], passing: Callable[[Ints, Lists], Mask], n_users: int, n: int, n_items: int
) -> Lists:
    """The first `n` places that pass. A user with too few is ranked again more deeply, until no item is left.

    Both functions are given the rows that are being ranked.
    """
    n = min(n, n_items)
    items, scores = np.full((n_users, n), NO_ITEM, np.int32), np.full((n_users, n), np.nan, np.float32)
    waiting, depth = np.arange(n_users), min(_FIRST_DEPTH * n, n_items)
    while len(waiting):
        short = []
        for block in even_blocks(len(waiting), max(1, _MOST_PLACES // depth)):
            lists = rank(rows := waiting[block], depth)
            passed = passing(rows, lists)
            places = passed.cumsum(axis=1)
            at, column = np.nonzero(passed & (places <= n))
            to = rows[at], places[at, column] - 1
            items[to], scores[to] = lists.items[at, column], lists.scores[at, column]
            short.append(rows[(places[:, -1] < n) & lists.filled[:, -1] & (depth < n_items)])
        waiting, depth = np.concatenate(short), min(_DEEPER * depth, n_items)
    return Lists(items, scores)


@kernel
def _within(starts: Ints, groups: Ints, most: Ints, items: Ints, wanted: Mask) -> Mask:
    kept, room = np.zeros(items.shape, np.bool_), most.copy()
    for row in range(len(items)):
        for place in range(items.shape[1]):
            if wanted[row, place]:
                own = groups[starts[items[row, place]] : starts[items[row, place] + 1]]
                fits = True
                for group in own:
                    fits &= room[group] > 0
                for group in own:
                    room[group] -= fits
                kept[row, place] = fits
        for item in items[row][kept[row]]:
            for group in groups[starts[item] : starts[item + 1]]:
                room[group] = most[group]
    return kept
