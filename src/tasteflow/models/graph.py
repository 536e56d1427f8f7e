"""Weighted links from each item to a few others."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tasteflow.arrays import Arrays, Floats, Ints, Mask, frozen, starts_of
from tasteflow.jit import kernel


class Graph(NamedTuple):
    """Row i is linked to `items[starts[i]:starts[i + 1]]`, ascending."""

    starts: Ints
    items: Ints
    similarities: Floats

    @classmethod
    def stored(cls, arrays: Mapping[str, NDArray[Any]], name: str) -> "Graph":
        return cls(*(arrays[f"{name}_{field}"] for field in cls._fields))

    def arrays(self, name: str) -> Arrays:
        return {f"{name}_{field}": array for field, array in self._asdict().items()}

    def where(self, keep: Mask) -> "Graph":
        return Graph(starts_of(keep.view(np.uint8))[self.starts], self.items[keep], self.similarities[keep])

    def reverse(self) -> "Graph":
        return Graph(*_reverse(*self))

    def row(self, item: int) -> Floats:
        """The item's link to every item; NaN where there is none."""
        span = slice(self.starts[item], self.starts[item + 1])
        links = np.full(len(self.starts) - 1, np.nan, np.float32)
        links[self.items[span]] = self.similarities[span]
        return links

    def between(self, sources: Ints, targets: Ints) -> Floats:
        """Sources × targets; 0 where there is no link."""
        return _between(*self, frozen(sources.astype(np.uint32)), frozen(targets.astype(np.uint32)))


@kernel
def _reverse(starts: Ints, items: Ints, similarities: Floats) -> tuple[Ints, Ints, Floats]:
    new_starts = np.zeros(len(starts) + 1, np.int64)
    for item in items:
        new_starts[item + 2] += 1
    for at in range(2, len(new_starts)):
        new_starts[at] += new_starts[at - 1]
    new_items, new_similarities = np.empty(len(items), np.uint32), np.empty(len(items), np.float32)
    for source in range(len(starts) - 1):
        for at in range(starts[source], starts[source + 1]):
            place = new_starts[items[at] + 1]
            new_starts[items[at] + 1] += 1
            new_items[place], new_similarities[place] = source, similarities[at]
    return new_starts[:-1], new_items, new_similarities


@kernel
def _between(starts: Ints, items: Ints, similarities: Floats, sources: Ints, targets: Ints) -> Floats:
    links = np.zeros((len(sources), len(targets)), np.float32)
    for row, source in enumerate(sources):
        for column, target in enumerate(targets):
            low, high = starts[source], starts[source + 1]
            while low < high:
                middle = (low + high) >> 1
                low, high = (middle + 1, high) if items[middle] < target else (low, middle)
            if low < starts[source + 1] and items[low] == target:
                links[row, column] = similarities[low]
    return links
