"""Scoring for every model of the form offset(item) + vector(user) · vector(item) + offset(user)."""

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np

from tasteflow.arrays import Floats, Ints, even_blocks
from tasteflow.histories import Histories
from tasteflow.models.base import TILE_SCORES, Tile

UserSide = Callable[[Histories], tuple[Floats, Floats]]
"""Gives the users' offsets and vectors."""

_FIRST_SHELF = 128
_LARGEST_SHELF = 2048
_ROUNDING = 1e-5


class LinearScorer:
    """Exact top-n that scores few of the items.

    Items are put on shelves, the most promising first. No item can score above its offset plus
    |user vector|·|item vector|, so a user skips each shelf on which none can reach their list.
    """

    def __init__(
        self,
        offsets: Floats,
        norms: Floats,
        vectors: Callable[[Ints], Floats],
        user_side: UserSide,
        reach: float,
    ) -> None:
        """`norms` are at least the lengths of the item `vectors`; `reach` is a typical user's length."""
        self._user_side = user_side
        order = np.argsort(-(offsets + np.float32(reach) * norms)).astype(np.uint32)
        self._shelves = []
        start, size = 0, _FIRST_SHELF
        while start < len(order):
            self._shelves.append(_Shelf(order[start : start + size], offsets, vectors))
            start, size = start + size, min(2 * size, _LARGEST_SHELF)
        # A shelf's ceiling is convex in the user's length, so it lies below the line between two
        # known points, and beyond the last it grows no faster than the longest item vector.
        firsts = np.cumsum([0] + [len(shelf.items) for shelf in self._shelves[:-1]])
        offsets, norms = offsets[order], norms[order]
        self._lengths = np.float32(reach or 1) * np.array([0, 0.5, 1, 2, 4], np.float32)
        ceilings = np.stack([np.maximum.reduceat(offsets + at * norms, firsts) for at in self._lengths])
        slopes = np.diff(ceilings, axis=0) / np.diff(self._lengths)[:, None]
        self._ceilings = ceilings + _ROUNDING * (1 + np.abs(ceilings))
        self._slopes = np.vstack([slopes, np.maximum.reduceat(norms, firsts)])

    def tiles(self, users: Histories, floors: Floats) -> Iterator[Tile]:
        offsets, vectors = self._user_side(users)
        lengths = np.sqrt(np.einsum("uk,uk->u", vectors, vectors))
        step = np.searchsorted(self._lengths, lengths, side="right") - 1
        beyond = (lengths - self._lengths[step])[:, None]
        ceilings = (self._ceilings[step] + beyond * self._slopes[step] + offsets[:, None]).T
        remaining = np.maximum.accumulate(ceilings[::-1])[::-1]
        padded = np.ones((len(users), vectors.shape[1] + 2), np.float32)
        padded[:, :-2], padded[:, -1] = vectors, offsets
        for shelf, ceiling, rest in zip(self._shelves, ceilings, remaining, strict=True):
            rows = np.flatnonzero(ceiling >= floors)
            if not len(rows) and not (rest >= floors).any():
                return
            for block in even_blocks(len(rows), TILE_SCORES // len(shelf.items)):
                yield Tile(rows[block], shelf.items[None], padded[rows[block]] @ shelf.matrix)


class _Shelf:
    def __init__(self, items: Ints, offsets: Floats, vectors: Callable[[Ints], Floats]) -> None:
        self.items, self._offsets, self._vectors = items, offsets, vectors

    @cached_property
    def matrix(self) -> Floats:
        """Mixed on first use: most shelves are never opened. Two more rows add both offsets."""
        ones = np.ones(len(self.items), np.float32)
        return np.vstack([self._vectors(self.items).T, self._offsets[self.items], ones])


def offset_scorer(offsets: Floats, user_offsets: Callable[[Histories], Floats]) -> LinearScorer:
    """For a model that puts the items in the same order for everyone."""
    return LinearScorer(
        offsets,
        np.zeros_like(offsets),
        lambda items: np.empty((len(items), 0), np.float32),
        lambda users: (user_offsets(users), np.empty((len(users), 0), np.float32)),
        reach=0,
    )
