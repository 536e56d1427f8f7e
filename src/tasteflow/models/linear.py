"""Scoring for every model of the form offset(item) + vector(user) · vector(item) + offset(user)."""

from collections.abc import Callable, Iterator

import numpy as np

from tasteflow.arrays import Floats, Ints, growing_edges
from tasteflow.histories import Histories
from tasteflow.models.base import Tile
from tasteflow.models.shelves import ROUNDING, shelving_order, visits

UserSide = Callable[[Histories], tuple[Floats, Floats]]
"""Gives the users' offsets and vectors."""

_FIRST_SHELF = 256
_LARGEST_SHELF = 2048
_LENGTHS = np.array([0, 0.5, 1, 2, 4], np.float32)
"""Of users' vectors, as multiples of a typical one, at which the shelves' ceilings are worked out."""


class LinearScorer:
    """No item can score above its offset plus |user vector|·|item vector|, which gives the shelves' ceilings."""

    def __init__(
        self,
        offsets: Floats,
        norms: Floats,
        vectors: Callable[[Ints], Floats],
        user_side: UserSide,
        reach: float,
    ) -> None:
        """`norms` are at least the lengths of the item `vectors`; `reach` is a typical user's length."""
        self._user_side, self._vectors = user_side, vectors
        order = shelving_order(offsets + np.float32(reach) * norms)
        self._order, self._edges = order.astype(np.uint32), growing_edges(len(offsets), _FIRST_SHELF, 2, _LARGEST_SHELF)
        self._offsets, norms, firsts = offsets.take(order), norms.take(order), self._edges[:-1]
        self._matrices: dict[int, Floats] = {}
        # A shelf's ceiling is convex in the user's length, so it lies below the line between two
        # known points, and beyond the last it grows no faster than the longest item vector.
        self._lengths = np.float32(reach or 1) * _LENGTHS
        ceilings = np.stack([np.maximum.reduceat(self._offsets + at * norms, firsts) for at in self._lengths])
        slopes = np.diff(ceilings, axis=0) / np.diff(self._lengths)[:, None]
        self._ceilings = ceilings + ROUNDING * (1 + np.abs(ceilings))
        self._slopes = np.vstack([slopes, np.maximum.reduceat(norms, firsts)])

    def tiles(self, users: Histories, floors: Floats) -> Iterator[Tile]:
        offsets, vectors = self._user_side(users)
        lengths = np.sqrt(np.vecdot(vectors, vectors))
        step = self._lengths.searchsorted(lengths, side="right") - 1
        beyond = (lengths - self._lengths[step])[:, None]
        ceilings = (self._ceilings[step] + beyond * self._slopes[step] + offsets[:, None]).T
        padded = np.empty((len(users), vectors.shape[1] + 2), np.float32)
        padded[:, :-2], padded[:, -2], padded[:, -1] = vectors, 1, offsets
        for shelf, rows in visits(self._edges, ceilings, floors):
            span = slice(self._edges[shelf], self._edges[shelf + 1])
            if shelf not in self._matrices:
                self._matrices[shelf] = self._matrix(span)
            yield Tile(rows, self._order[None, span], padded[rows] @ self._matrices[shelf])

    def _matrix(self, span: slice) -> Floats:
        """Mixed on first use: most shelves are never opened. Two more rows add both offsets."""
        offsets = self._offsets[span]
        return np.vstack([self._vectors(self._order[span]).T, offsets, np.ones_like(offsets)])


def offset_scorer(offsets: Floats, user_offsets: Callable[[Histories], Floats]) -> LinearScorer:
    """For a model that puts the items in the same order for everyone."""
    return LinearScorer(
        offsets,
        np.zeros_like(offsets),
        lambda items: np.empty((len(items), 0), np.float32),
        lambda users: (user_offsets(users), np.empty((len(users), 0), np.float32)),
        reach=0,
    )
