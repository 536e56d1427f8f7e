"""Weighted links from each item to a few others."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tasteflow.kernels import paging
from tasteflow.kernels.arrays import Arrays, Floats, Ints, Mask, entry_rows, frozen, keep_entries, starts_of, take_rows
from tasteflow.kernels.jit import fixed, kernel
from tasteflow.kernels.partitions import joined, row_partitions

Links = tuple[Ints, Ints, Floats]
"""Sources, targets and values."""

_BYTES_PER_LINK = 8


class Graph(NamedTuple):
    """Row i is linked to `items[starts[i]:starts[i + 1]]`, in no particular order."""

    starts: Ints
    items: Ints
    similarities: Floats

    @classmethod
    def stored(cls, arrays: Mapping[str, NDArray[Any]], name: str) -> Graph:
        return cls(*(arrays[f"{name}_{field}"] for field in cls._fields))

    @classmethod
    def empty(cls, n_sources: int) -> Graph:
        return cls(np.zeros(n_sources + 1, np.int64), np.empty(0, np.uint32), np.empty(0, np.float32)).frozen()

    @classmethod
    def of_links(cls, sources: Ints, targets: Ints, similarities: Floats, n_sources: int) -> Graph:
        """Each row's links stay in the order given."""
        return cls(*_by_source(frozen(sources), frozen(targets), frozen(similarities), n_sources)).frozen()

    @classmethod
    def of_streamed_links(cls, blocks: Iterable[Links], counts: Ints, first: int = 0) -> Graph:
        """The same from blocks of links, for the sources from `first` that have these `counts`. Others are passed over.

        A link may have a row of values.
        """
        partitions = row_partitions(starts_of(counts))
        if len(partitions) == 1 or _BYTES_PER_LINK * counts.sum() < paging.settings.least_bytes:
            return cls._dealt(blocks, counts, first)
        # Dealt at once, every block would touch every page of the result. So the links are grouped by partition first.
        grouped = _grouped(blocks, first + np.array([0, *(rows.stop for rows in partitions)]))
        pairs = zip(partitions, grouped, strict=True)
        return cls.joined(cls._dealt(own, counts[rows], first + rows.start) for rows, own in pairs)

    @classmethod
    def _dealt(cls, blocks: Iterable[Links], counts: Ints, first: int) -> Graph:
        starts, graph = starts_of(counts), None
        ends, size = starts[:-1].astype(np.uint64), int(starts[-1])
        for sources, targets, values in blocks:
            width = values.shape[1] if values.ndim > 1 else 1
            graph = graph or cls(starts, paging.zeros(size, targets.dtype), paging.zeros(size * width, np.float32))
            links = frozen(sources), frozen(targets), frozen(values.ravel())
            _deal(*links, np.uint64(first), ends, graph.items, graph.similarities, fixed(width))
        assert graph
        return graph._replace(similarities=graph.similarities.reshape(size, *values.shape[1:]))

    @classmethod
    def joined(cls, parts: Iterable[Graph]) -> Graph:
        """Their rows, one after the other."""
        lengths, *links = joined(part._replace(starts=np.diff(part.starts))._asdict() for part in parts).values()
        return cls(starts_of(lengths), *links)

    def block(self, rows: slice) -> Graph:
        """Consecutive rows, without copying their links."""
        starts = self.starts[rows.start : rows.stop + 1]
        span = slice(starts[0], starts[-1])
        return Graph(starts - starts[0], self.items[span], self.similarities[span])

    def parts(self) -> Iterable[tuple[slice, Graph]]:
        """Each partition's rows, and its block."""
        return ((rows, self.block(rows)) for rows in row_partitions(self.starts))

    def frozen(self) -> Graph:
        return Graph(frozen(self.starts), frozen(self.items), frozen(self.similarities))

    def arrays(self, name: str) -> Arrays:
        return {f"{name}_{field}": array for field, array in self._asdict().items()}

    def where(self, keep: Mask) -> Graph:
        starts, picked = keep_entries(self.starts, keep)
        return Graph(starts, self.items[picked], self.similarities[picked])

    def take(self, rows: Ints) -> Graph:
        starts, picked = take_rows(self.starts[rows], self.starts[rows + 1])
        return Graph(starts, self.items[picked], self.similarities[picked])

    def into(self, rows: Ints) -> Graph:
        """The links of the given rows, reversed: from each item to the places in `rows` that link to it."""
        starts, items, similarities = self.take(rows)
        return Graph.of_links(items, entry_rows(starts), similarities, len(self.starts) - 1)

    def row(self, item: int) -> Floats:
        """The item's link to every item; NaN where there is none."""
        span = slice(self.starts[item], self.starts[item + 1])
        links = np.full(len(self.starts) - 1, np.nan, np.float32)
        links[self.items[span]] = self.similarities[span]
        return links

    def between(self, sources: Ints, targets: Ints) -> Floats:
        """Sources × targets; 0 where there is no link. No target that has a link may be given twice."""
        return _between(*self, frozen(sources.astype(np.uint32)), frozen(targets.astype(np.uint32)))

    def spread(self, starts: Ints, sources: Ints, inputs: Floats, least: Floats) -> tuple[Ints, Ints, Floats]:
        """For each row of `sources`, the targets whose sum of input × link is positive and reaches its `least`."""
        return _spread(*self, starts, sources, frozen(inputs), least)

    def sums_among(self, starts: Ints, sources: Ints, inputs: Floats, targets: Ints) -> Floats:
        """The same sums, for a row of `targets` each. Of a target that is given twice, the first gets the sum."""
        return _sums_among(*self, frozen(starts), frozen(sources), frozen(inputs), frozen(targets))

    def strongest(
        self, inputs: Graph, n_targets: int, keep: int, banned: tuple[Ints, Ints], taken: Ints
    ) -> tuple[Ints, Floats]:
        """For each row of `inputs`, the `keep` targets with the greatest positive sums, and then −1; and the sums.

        A row's `banned` targets, given with their starts, are left out, and so are those in its row of `taken`.
        """
        others = frozen(banned[0]), frozen(banned[1]), frozen(np.ascontiguousarray(taken))
        return _strongest(*self, *inputs.frozen(), n_targets, keep, *others)


def _grouped(blocks: Iterable[Links], edges: Ints) -> Iterator[list[Links]]:
    """For each range of sources between `edges`, every block's links from it. They are written and read in order."""
    sizes = []

    def by_range(links: Links) -> Arrays:
        ranges = edges.searchsorted(links[0], "right").astype(np.uint16)
        below, *within, _ = np.bincount(ranges, minlength=len(edges) + 1)
        sizes.append(within)
        order = np.argsort(ranges, kind="stable")[below : below + sum(within)]
        return {str(number): each.take(order, axis=0) for number, each in enumerate(links)}

    sources, targets, values = joined(map(by_range, blocks)).values()
    spans = [slice(*ends) for ends in pairwise(starts_of(np.ravel(sizes)))]
    for number in range(len(edges) - 1):
        yield [(sources[span], targets[span], values[span]) for span in spans[number :: len(edges) - 1]]


@kernel
def _by_source(sources: Ints, targets: Ints, similarities: Floats, n_sources: int) -> tuple[Ints, Ints, Floats]:
    """A counting sort."""
    starts = np.zeros(n_sources + 2, np.uint64)
    for source in sources:
        starts[source + 2] += np.uint64(1)
    for at in range(2, len(starts)):
        starts[at] += starts[at - 1]
    items, weights = np.empty(len(sources), np.uint32), np.empty(len(sources), np.float32)
    _deal(sources, targets, similarities, np.uint64(0), starts[1:-1], items, weights, (0,))
    return starts[:-1].view(np.int64), items, weights


@kernel
def _deal(
    sources: Ints, targets: Ints, values: Floats, first: np.uint64, ends: Ints, items: Ints, dealt: Floats,
    lanes: tuple[int, ...],
) -> None:  # fmt: skip
    """Put each link at the end of its source's row so far."""
    width = np.uint64(len(lanes))
    for at in range(len(sources)):
        row = np.uint64(sources[at]) - first  # below `first`, it wraps round
        if row < np.uint64(len(ends)):
            place = ends[row]
            ends[row], items[place] = place + np.uint64(1), targets[at]
            for lane in range(len(lanes)):
                dealt[place * width + np.uint64(lane)] = values[at * len(lanes) + lane]


@kernel
def _between(starts: Ints, items: Ints, similarities: Floats, sources: Ints, targets: Ints) -> Floats:
    links = np.zeros((len(sources), len(targets)), np.float32)
    column_of = np.zeros(len(starts), np.uint32)  # one more than the item's place in `targets`; 0 if not there
    for column in range(len(targets)):
        column_of[targets[column]] = column + 1
    for row in range(len(sources)):
        for at in range(starts[sources[row]], starts[sources[row] + 1]):
            if column_of[items[at]]:
                links[row, column_of[items[at]] - 1] = similarities[at]
    return links


@kernel
def _spread(
    starts: Ints, items: Ints, similarities: Floats, row_starts: Ints, sources: Ints, inputs: Floats, least: Floats
) -> tuple[Ints, Ints, Floats]:
    room = 1
    for source in sources:
        room += starts[source + 1] - starts[source]
    found_starts, count = np.zeros(len(row_starts), np.int64), 0
    targets, found = np.empty(room, np.uint32), np.empty(room, np.float32)
    sums = np.zeros(len(starts) - 1, np.float32)
    for row in range(len(least)):
        for at in range(row_starts[row], row_starts[row + 1]):
            near, weights = items[starts[sources[at]] : starts[sources[at] + 1]], similarities[starts[sources[at]] :]
            given = inputs[at]
            for j in range(len(near)):
                sums[near[j]] += given * weights[j]
        floor = max(least[row], np.float32(1e-30))
        for source in sources[row_starts[row] : row_starts[row + 1]]:
            for other in items[starts[source] : starts[source + 1]]:
                targets[np.uint64(count)], found[np.uint64(count)] = other, sums[other]
                count += sums[other] >= floor
                sums[other] = 0
        found_starts[row + 1] = count
    return found_starts, targets[:count], found[:count]


@kernel
def _sums_among(
    starts: Ints, items: Ints, similarities: Floats, row_starts: Ints, sources: Ints, inputs: Floats, targets: Ints
) -> Floats:
    found, sums = np.zeros(targets.shape, np.float32), np.zeros(targets.shape[1] + 1, np.float32)
    column_of = np.zeros(len(starts), np.uint32)  # one more than the item's place in `targets`; 0 if not there
    for row in range(len(targets) if len(items) else 0):
        for column in range(targets.shape[1], 0, -1):
            column_of[targets[row, column - 1]] = column
        for at in range(row_starts[row], row_starts[row + 1]):
            for link in range(np.uint64(starts[sources[at]]), np.uint64(starts[sources[at] + 1])):
                if column_of[items[link]]:
                    sums[column_of[items[link]]] += inputs[at] * similarities[link]
        for column in range(targets.shape[1]):
            found[row, column], sums[column + 1], column_of[targets[row, column]] = sums[column + 1], 0, 0
    return found


@kernel
def _strongest(
    starts: Ints,
    items: Ints,
    similarities: Floats,
    row_starts: Ints,
    sources: Ints,
    inputs: Floats,
    n_targets: int,
    keep: int,
    banned_starts: Ints,
    banned: Ints,
    taken: Ints,
) -> tuple[Ints, Floats]:
    best, found = np.full((len(taken), keep), -1, np.int32), np.full((len(taken), keep), 1e-20, np.float32)
    sums, touched = np.zeros(n_targets, np.float32), np.empty(n_targets + 1, np.uint32)
    for row in range(len(best)):
        count, own, best_sums = 0, best[row], found[row]
        for at in range(row_starts[row], row_starts[row + 1]):
            for link in range(np.uint64(starts[sources[at]]), np.uint64(starts[sources[at] + (inputs[at] > 0)])):
                touched[np.uint64(count)] = items[link]
                count += sums[items[link]] == 0
                sums[items[link]] += max(inputs[at] * similarities[link], np.float32(1e-30))
        for item in banned[banned_starts[row] : banned_starts[row + 1]]:
            sums[item] = 0
        for item in taken[row]:
            if item >= 0:
                sums[item] = 0
        for item in touched[:count]:
            total, sums[item], place = sums[item], 0, keep - 1
            if total > best_sums[place]:
                while place and total > best_sums[place - 1]:
                    own[place], best_sums[place] = own[place - 1], best_sums[place - 1]
                    place -= 1
                own[place], best_sums[place] = item, total
    return best, found
