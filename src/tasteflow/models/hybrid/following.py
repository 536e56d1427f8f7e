"""The signals from what follows what. sequels.py makes the links."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tasteflow.data.histories import Histories
from tasteflow.kernels.arrays import Floats, Ints
from tasteflow.kernels.graph import Graph
from tasteflow.kernels.jit import kernel

_USUAL_SHARE = 0.02
"""Of what follows an item. Below this a share counts in proportion, and above it by its logarithm."""
_LEAST_INPUT = 0.08
"""It leaves about a user's latest thirty items."""


class Sequels:
    def __init__(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        self.follows, self._next, self.further = (Graph.stored(arrays, name) for name in ("follows", "next", "further"))
        self._onward = arrays["onward"]

    def describe(self, users: Histories, last: Floats, latest: Floats, items: Ints) -> tuple[Floats, Floats]:
        """The plain sums for `follows`; and users × the five `follows_` signals × candidates."""
        links = *self.follows, *self._next, *self.further
        follows, signals = _describe(*links, self._onward, users.starts, users.items, last, latest, items)
        return follows, np.log(signals, out=signals)


@kernel
def _describe(
    near_starts: Ints, near: Ints, near_shares: Floats, next_starts: Ints, after: Ints, next_shares: Floats,
    far_starts: Ints, far: Ints, far_shares: Floats, onward: Floats,
    starts: Ints, rated: Ints, last: Floats, latest: Floats, targets: Ints,
) -> tuple[Floats, Floats]:  # fmt: skip
    """Each signal x is returned as x + √(x² + 1), whose logarithm is arcsinh(x)."""
    n_users, width = targets.shape
    follows, signals = np.empty((n_users, width), np.float32), np.empty((n_users, 5, width), np.float32)
    # One more than an item's place among the targets; 0 if it is not there.
    column_of, sums = np.zeros(len(onward), np.uint16), np.empty((6, width + 1), np.float32)
    for user in range(n_users):
        sums[:] = 0
        for column in range(width, 0, -1):
            column_of[targets[user, column - 1]] = column
        for at in range(starts[user], starts[user + 1]):
            if latest[at] > _LEAST_INPUT or last[at] > 0:
                item, weight, recent = rated[at], last[at] / _USUAL_SHARE, latest[at] / _USUAL_SHARE
                _add(near_starts, near, near_shares, item, column_of, sums[0], weight, sums[5], latest[at])
                _add(far_starts, far, far_shares, item, column_of, sums[2], weight, sums[4], recent)
                if weight:
                    people = last[at] * onward[item]
                    _add(next_starts, after, next_shares, item, column_of, sums[1], weight, sums[3], people)
        for column in range(width):
            follows[user, column], column_of[targets[user, column]] = sums[5, column + 1], 0
        for signal in range(5):
            for column in range(width):
                value = sums[signal, column + 1]
                signals[user, signal, column] = value + np.sqrt(value * value + np.float32(1))
    return follows, signals


@kernel
def _add(
    starts: Ints, ends: Ints, shares: Floats, item: int, column_of: Ints,
    first: Floats, first_weight: float, second: Floats, second_weight: float,
) -> None:  # fmt: skip
    for link in range(np.uint64(starts[item]), np.uint64(starts[item + 1])):
        column = column_of[ends[link]]
        if column:
            first[column] += first_weight * shares[link]
            second[column] += second_weight * shares[link]
