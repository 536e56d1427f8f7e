"""Pair generation fused with similarity, a block of items at a time.

BeerAdvocate has over 10⁹ co-rating pairs. Each item's pairs are summed into one reused row and cut
to its nearest neighbours at once, so neither the pairs nor an item × item matrix is ever held.

That row's columns are the items by popularity, in bands. An item's similarity to a band has a ceiling,
so it takes the most promising band first, and never sums those that cannot beat the neighbours it has.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from tasteflow.data.histories import Histories, Partition
from tasteflow.data.training import MOST_RATINGS_PER_USER, TrainingSet, sample_by_hash
from tasteflow.kernels import paging
from tasteflow.kernels.arrays import Floats, Ints, balanced_blocks, entry_rows, growing_edges, reduce_rows, starts_of
from tasteflow.kernels.graph import Graph
from tasteflow.kernels.jit import fixed
from tasteflow.kernels.lazy import Lazy
from tasteflow.kernels.pairs import STRETCH, nearest
from tasteflow.models.base import Executor
from tasteflow.ranking.top_n import by_popularity

Values = Callable[[TrainingSet], Floats]
"""Given some of the users, it returns a value for each of their ratings."""
Norms = Literal["co-raters", "raters", "none"]

_FIRST_BAND = 1024
_WELL_FILLED = 5
"""Vector arithmetic does this many sums in the time that one takes alone."""
_WORK_PER_BLOCK, _MOST_BLOCKS = 40_000_000, 1_000
_BYTES_PER_PAIR = 24  # 8 each in the blocks, the joined graph and its reverse
_WITHIN_ROUNDING = 1 - 1e-6
"""Of a ceiling. A band that could only tie with the neighbours already kept is skipped."""


class _Sizes(NamedTuple):
    """Of each item's values; or, for a band, the greatest of its items'."""

    raters: Floats
    largest: Floats
    total: Floats
    length: Floats


@dataclass(frozen=True)
class _Layout:
    """The ratings as the kernel reads them. Each worker lays them out for itself."""

    by_item: Graph
    by_band: Graph
    """A row for each user and band, linked to columns."""
    spread: tuple[Ints, Floats]
    edges: Ints
    by_column: Ints
    sizes: _Sizes
    band_sizes: _Sizes
    pairs: Ints
    """How many each item has."""


@dataclass(frozen=True)
class _Job:
    layout: Lazy[_Layout]
    keep: int
    shrinkage: float
    norms: Norms
    any_sign: bool
    lanes: int
    """Sums kept for each pair: the product; with shrinkage, the co-raters; over those, both squared norms too."""


def nearest_items(
    data: TrainingSet,
    values: Values,
    executor: Executor,
    keep: int,
    shrinkage: float,
    norms: Norms,
    any_sign: bool = False,
) -> Graph:
    """Each item's `keep` most similar others, by the cosine of `values`.

    Norms run over the two items' co-raters or over all their raters; with none, it is the plain
    product. A similarity is 0 where a norm is 0, and is kept only if positive, unless `any_sign`.
    Ties are broken by the ratings and IDs alone, mostly in favour of the more rated item.
    """
    keep, lanes = min(keep, data.n_items), 4 if norms == "co-raters" else 2 if shrinkage else 1
    job = _Job(Lazy(partial(_lay_out, data, values, norms, lanes)), keep, shrinkage, norms, any_sign, lanes)
    pairs = job.layout.get().pairs
    kept = data.n_items * keep if any_sign else int(np.minimum(pairs, keep).sum())
    executor.require_memory(kept * _BYTES_PER_PAIR, f"Up to {kept:,} pairs of similar items", "Keep fewer neighbours.")

    costs = pairs + (data.n_items if any_sign else 0) + 30 * keep
    blocks = balanced_blocks(costs, min(8 + int(costs.sum()) // _WORK_PER_BLOCK, _MOST_BLOCKS))
    found, items, similarities = zip(*executor.map(partial(_nearest_in_block, job), blocks), strict=True)
    return Graph(starts_of(np.concatenate(found)), np.concatenate(items), np.concatenate(similarities))


def _lay_out(data: TrainingSet, values: Values, norms: Norms, lanes: int) -> _Layout:
    ignored = _beyond_the_cap(data)
    counts = data.item_counts - np.bincount(data.histories.items[ignored], minlength=data.n_items)

    def counted() -> Iterator[tuple[Partition, Floats]]:
        for part in data.histories.partitions():
            own = values(data.of_partition(part)).astype(np.float32)
            if len(places := ignored[slice(*ignored.searchsorted([part.entries.start, part.entries.stop]))]):
                keep = np.ones(len(own), np.bool_)
                keep[places - part.entries.start] = False
                part, own = part._replace(users=part.users.where(keep)), own[keep]
            yield part, own

    by_item = Graph.of_streamed_links(((part.users.items, part.raters, own) for part, own in counted()), counts)
    lengths = np.minimum(data.histories.lengths, MOST_RATINGS_PER_USER)
    pairs = np.concatenate([reduce_rows(np.add, lengths.take(part.items), part.starts) for _, part in by_item.parts()])
    sizes, scales = _Sizes(*np.hstack([_sizes_of(part) for _, part in by_item.parts()])), None
    if norms == "raters":
        scales = np.divide(1, sizes.length, out=np.zeros_like(sizes.length), where=sizes.length > 3e-5)
        for rows, part in by_item.parts():
            part.similarities[:] *= scales[rows].repeat(counts[rows])
        sizes = _Sizes(sizes.raters, *(size * scales for size in sizes[1:]))

    by_column, edges = by_popularity(counts), growing_edges(data.n_items, _FIRST_BAND, 3)
    column_of, n_bands = np.argsort(by_column).astype(np.uint32), len(edges) - 1
    band_of = entry_rows(edges)[column_of]

    def in_bands(users: Histories, own: Floats) -> Graph:
        cells = users.rows * np.uint32(n_bands) + band_of.take(users.items)
        scaled = own if scales is None else own * scales.take(users.items)
        return Graph.of_links(cells, column_of.take(users.items), scaled, len(users) * n_bands)

    by_band = Graph.joined(in_bands(part.users, own) for part, own in counted()).frozen()
    band_sizes = _Sizes(*(reduce_rows(np.maximum, size[by_column], edges) for size in sizes))
    spread = _spread_out(by_band, edges, lanes)
    return _Layout(by_item.frozen(), by_band, spread, edges, by_column, sizes, band_sizes, pairs)


def _beyond_the_cap(data: TrainingSet) -> Ints:
    """The places, ascending, of all but MOST_RATINGS_PER_USER ratings of each user, chosen by hash."""
    places = [np.empty(0, np.int64)]
    for user in np.flatnonzero(data.histories.lengths > MOST_RATINGS_PER_USER):
        own = data.histories.partition(slice(user, user + 1))
        counted = sample_by_hash(data.of_partition(own).pair_hashes(), MOST_RATINGS_PER_USER)
        places.append(np.delete(np.arange(own.entries.start, own.entries.stop), counted))
    return np.concatenate(places)


def _sizes_of(by_item: Graph) -> _Sizes:
    starts, sizes = by_item.starts, np.abs(by_item.similarities)
    return _Sizes(
        np.diff(starts).astype(np.float32),
        reduce_rows(np.maximum, sizes, starts),
        reduce_rows(np.add, sizes, starts),
        np.sqrt(reduce_rows(np.add, sizes * sizes, starts)),
    )


def _spread_out(by_band: Graph, edges: Ints, lanes: int) -> tuple[Ints, Floats]:
    """A user's well-filled bands again, with a place for every column, so that vector arithmetic can sum them.

    Returns where each row of `by_band` starts, and the first `lanes` of (value, 1, 1, value²) for each column.
    """
    widths = -(-np.diff(edges) // STRETCH) * STRETCH
    filled = np.diff(by_band.starts).reshape(-1, len(widths)) * _WELL_FILLED >= widths * lanes
    starts = starts_of((filled * widths).ravel())
    spread = paging.zeros(int(starts[-1]) * lanes, np.float32).reshape(-1, lanes)
    for rows, part in by_band.parts():
        bounds, columns, values = part.take(cells := np.flatnonzero(filled.ravel()[rows]))
        cells += rows.start
        places = np.repeat(starts[cells] - edges[cells % len(widths)], np.diff(bounds)) + columns
        for lane in range(lanes):
            spread[places, lane] = values if lane == 0 else values * values if lane == 3 else 1
    return starts * lanes, spread.ravel()


def _nearest_in_block(job: _Job, block: slice) -> tuple[Ints, Ints, Floats]:
    laid, ceilings = job.layout.get(), _ceilings(job, block)
    visits = np.argsort(-ceilings, axis=1, kind="stable")
    return nearest(
        *laid.by_item, *laid.by_band, *laid.spread, laid.edges, laid.by_column.copy(),
        block.start, np.take_along_axis(ceilings, visits, axis=1), visits,
        job.keep, np.float32(job.shrinkage), job.any_sign, fixed(job.lanes),
    )  # fmt: skip


def _ceilings(job: _Job, block: slice) -> Floats:
    """Items × bands: the greatest similarity, less rounding, by Hölder's inequality and the most co-raters."""
    layout = job.layout.get()
    own, other = _Sizes(*(size[block, None] for size in layout.sizes)), layout.band_sizes
    co_raters = np.minimum(own.raters, other.raters)
    ceilings: Floats = co_raters / np.maximum(co_raters + np.float32(job.shrinkage), 1) * np.float32(_WITHIN_ROUNDING)
    if job.norms != "co-raters":
        ceilings *= np.minimum.reduce([own.largest * other.total, own.total * other.largest, own.length * other.length])
    return ceilings
