"""Pair generation fused with similarity, a block of items at a time.

BeerAdvocate has over 10⁹ co-rating pairs. Each item's pairs are summed into one reused row and cut
to its nearest neighbours at once, so neither the pairs nor an item × item matrix is ever held.

That row's columns are the items by popularity, in bands. An item's similarity to a band has a ceiling,
so it takes the most promising band first, and never sums those that cannot beat the neighbours it has.
"""

from dataclasses import dataclass
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from tasteflow.data.histories import Histories
from tasteflow.data.training import MOST_RATINGS_PER_USER, TrainingSet, sample_by_hash
from tasteflow.kernels.arrays import (
    Floats,
    Ints,
    Mask,
    aligned_zeros,
    balanced_blocks,
    entry_rows,
    frozen,
    growing_edges,
    reduce_rows,
    starts_of,
    take_rows,
)
from tasteflow.kernels.graph import Graph
from tasteflow.kernels.jit import fixed
from tasteflow.kernels.pairs import STRETCH, nearest
from tasteflow.models.base import Executor
from tasteflow.ranking.top_n import by_popularity

Norms = Literal["co-raters", "raters", "none"]

_FIRST_BAND = 1024
_WELL_FILLED = 5
"""Vector arithmetic does this many sums in the time that one takes alone."""
_WORK_PER_BLOCK = 40_000_000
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
class _Job:
    by_item: Graph
    by_band: Graph
    """A row for each user and band, linked to columns."""
    spread: tuple[Ints, Floats]
    edges: Ints
    by_column: Ints
    sizes: _Sizes
    band_sizes: _Sizes
    keep: int
    shrinkage: float
    norms: Norms
    any_sign: bool
    lanes: int
    """Sums kept for each pair: the product; with shrinkage, the co-raters; over those, both squared norms too."""


def nearest_items(
    data: TrainingSet,
    values: Floats,
    executor: Executor,
    keep: int,
    shrinkage: float,
    norms: Norms,
    any_sign: bool = False,
) -> Graph:
    """Each item's `keep` most similar others, by the cosine of `values` (one for each rating).

    Norms run over the two items' co-raters or over all their raters; with none, it is the plain
    product. A similarity is 0 where a norm is 0, and is kept only if positive, unless `any_sign`.
    Ties are broken by the ratings and IDs alone, mostly in favour of the more rated item.
    """
    users, values, keep = data.histories, values.astype(np.float32), min(keep, data.n_items)
    if users.lengths.max() > MOST_RATINGS_PER_USER:
        counted = counted_ratings(data)
        users, values = users.where(counted), values[counted]
    raters = users.rows
    by_item = Graph.of_links(users.items, raters, values, data.n_items)
    pairs = reduce_rows(np.add, users.lengths.take(by_item.items), by_item.starts)
    kept = data.n_items * keep if any_sign else int(np.minimum(pairs, keep).sum())
    executor.require_memory(kept * _BYTES_PER_PAIR, f"Up to {kept:,} pairs of similar items", "Keep fewer neighbours.")

    counts, sizes = np.diff(by_item.starts), _sizes_of(by_item)
    if norms == "raters":
        scales = np.divide(1, sizes.length, out=np.zeros_like(sizes.length), where=sizes.length > 3e-5)
        values *= scales.take(users.items)
        by_item = by_item._replace(similarities=frozen(by_item.similarities * np.repeat(scales, counts)))
        sizes = _Sizes(sizes.raters, *(size * scales for size in sizes[1:]))

    by_column, edges = by_popularity(counts), growing_edges(data.n_items, _FIRST_BAND, 3)
    column_of, n_bands = np.argsort(by_column).astype(np.uint32), len(edges) - 1
    cells = raters * np.uint32(n_bands) + entry_rows(edges)[column_of].take(users.items)
    by_band = Graph.of_links(cells, column_of.take(users.items), values, len(users) * n_bands)
    band_sizes = _Sizes(*(reduce_rows(np.maximum, size[by_column], edges) for size in sizes))
    lanes = 4 if norms == "co-raters" else 2 if shrinkage else 1
    spread = _spread_out(by_band, edges, lanes)
    job = _Job(by_item, by_band, spread, edges, by_column, sizes, band_sizes, keep, shrinkage, norms, any_sign, lanes)

    costs = pairs + (data.n_items if any_sign else 0) + 30 * keep
    blocks = balanced_blocks(costs, 8 + int(costs.sum()) // _WORK_PER_BLOCK)
    found, items, similarities = zip(*executor.map(partial(_nearest_in_block, job), blocks), strict=True)
    return Graph(starts_of(np.concatenate(found)), np.concatenate(items), np.concatenate(similarities))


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
    starts, cells = starts_of((filled * widths).ravel()), np.flatnonzero(filled)
    bounds, picked = take_rows(by_band.starts[cells], by_band.starts[cells + 1])
    places = np.repeat(starts[cells] - edges[cells % len(widths)], np.diff(bounds)) + by_band.items[picked]
    spread, values = aligned_zeros(starts[-1], lanes), by_band.similarities[picked]
    for lane in range(lanes):
        spread[places, lane] = values if lane == 0 else values * values if lane == 3 else 1
    return starts * lanes, spread.ravel()


def counted_ratings(data: TrainingSet) -> Mask:
    """Marks at most MOST_RATINGS_PER_USER ratings of each user, chosen by hash."""
    users: Histories = data.histories
    counted = np.ones(len(users.items), np.bool_)
    hashes = data.pair_hashes()
    for user in np.flatnonzero(users.lengths > MOST_RATINGS_PER_USER):
        span = slice(users.starts[user], users.starts[user + 1])
        counted[span] = False
        counted[span][sample_by_hash(hashes[span], MOST_RATINGS_PER_USER)] = True
    return counted


def _nearest_in_block(job: _Job, block: slice) -> tuple[Ints, Ints, Floats]:
    ceilings = _ceilings(job, block)
    visits = np.argsort(-ceilings, axis=1, kind="stable")
    return nearest(
        *job.by_item, *job.by_band, *job.spread, job.edges, job.by_column.copy(),
        block.start, np.take_along_axis(ceilings, visits, axis=1), visits,
        job.keep, np.float32(job.shrinkage), job.any_sign, fixed(job.lanes),
    )  # fmt: skip


def _ceilings(job: _Job, block: slice) -> Floats:
    """Items × bands: the greatest similarity, less rounding, by Hölder's inequality and the most co-raters."""
    own, other = _Sizes(*(size[block, None] for size in job.sizes)), job.band_sizes
    co_raters = np.minimum(own.raters, other.raters)
    ceilings: Floats = co_raters / np.maximum(co_raters + np.float32(job.shrinkage), 1) * np.float32(_WITHIN_ROUNDING)
    if job.norms != "co-raters":
        ceilings *= np.minimum.reduce([own.largest * other.total, own.total * other.largest, own.length * other.length])
    return ceilings
