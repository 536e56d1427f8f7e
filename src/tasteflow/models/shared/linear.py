"""Scoring for every model of the form offset(item) + vector(user) · vector(item) + offset(user)."""

from collections.abc import Callable, Iterator

import numpy as np

from tasteflow.data.histories import Histories
from tasteflow.kernels.arrays import Floats, Ints, growing_edges
from tasteflow.ranking.pruning import ROUNDING, bucket_order, visits
from tasteflow.ranking.tiles import Tile

UserSide = Callable[[Histories], tuple[Floats, Floats]]
"""Gives the users' offsets and vectors."""

_FIRST_BUCKET = 256
_LARGEST_BUCKET = 2048
_LENGTHS = np.array([0, 0.5, 1, 2, 4], np.float32)
"""Of users' vectors, as multiples of a typical one, at which the buckets' ceilings are worked out."""


class LinearScorer:
    """No item can score above its offset plus |user vector|·|item vector|, which gives the buckets' ceilings."""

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
        order = bucket_order(offsets + np.float32(reach) * norms)
        self._order, self._edges = (
            order.astype(np.uint32),
            growing_edges(len(offsets), _FIRST_BUCKET, 2, _LARGEST_BUCKET),
        )
        self._offsets, norms, firsts = offsets.take(order), norms.take(order), self._edges[:-1]
        self._matrices: dict[int, Floats] = {}
        # A bucket's ceiling is convex in the user's length, so it lies below the line between two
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
        for bucket, rows in visits(self._edges, ceilings, floors):
            span = slice(self._edges[bucket], self._edges[bucket + 1])
            if bucket not in self._matrices:
                self._matrices[bucket] = self._matrix(span)
            yield Tile(rows, self._order[None, span], padded[rows] @ self._matrices[bucket])

    def _matrix(self, span: slice) -> Floats:
        """Mixed on first use: most buckets are never opened. Two more rows add both offsets."""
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
