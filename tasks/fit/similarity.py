"""Pair generation fused with similarity, a block of items at a time.

BeerAdvocate has over 10⁹ co-rating pairs. Each item's pairs are summed into one reused row and cut
to its nearest neighbours at once, so neither the pairs nor an item × item matrix is ever held.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from tasteflow.tasks.cluster import map_blocks, require_memory
from tasteflow.tasks.fit.data import FitData
from tasteflow.tasks.fit.pairs import nearest

from tasteflow.arrays import Floats, Ints, Mask, balanced_blocks, starts_of
from tasteflow.histories import Histories
from tasteflow.jit import fixed, kernel
from tasteflow.models.graph import Graph
from tasteflow.models.neighbours import MOST_RATINGS_PER_USER

Norms = Literal["co-raters", "raters", "none"]

_WORK_PER_BLOCK = 20_000_000
_BYTES_PER_PAIR = 24  # 8 each in the blocks, the joined graph and its reverse


@dataclass(frozen=True)
class _Job:
    by_user: Graph
    by_item: Graph
    work: Ints
    keep: int
    shrinkage: float
    any_sign: bool
    lanes: int
    """Sums kept for each pair: the product; with shrinkage, the co-raters; over those, both squared norms too."""


def nearest_items(
    data: FitData,
    values: Floats,
    *,
    keep: int,
    shrinkage: float,
    norms: Norms,
    any_sign: bool = False,
) -> Graph:
    """Each item's `keep` most similar others, by the cosine of `values` (one for each rating).

    Norms run over the two items' co-raters or over all their raters; with none, it is the plain
    product. A similarity is 0 where a norm is 0, and is kept only if positive, unless `any_sign`.
    Ties go to the lower dense ID.
    """
    users, values = data.histories, values.astype(np.float32)
    if users.lengths.max() > MOST_RATINGS_PER_USER:
        counted = counted_ratings(data)
        users, values = users.where(counted), values[counted]
    if norms == "raters":
        squares = np.bincount(users.items, values.astype(float) ** 2, data.n_items)
        values *= np.divide(1, np.sqrt(squares), out=np.zeros(len(squares), np.float32), where=squares > 1e-9).take(
            users.items
        )
    by_item, work = _by_item(users.starts, users.items, values, data.n_items)
    lanes = 4 if norms == "co-raters" else 2 if shrinkage else 1
    job = _Job(
        Graph(users.starts, users.items, values),
        Graph(*by_item),
        work,
        min(keep, data.n_items),
        shrinkage,
        any_sign,
        lanes,
    )
    _refuse_if_too_large(job)
    costs = work + (data.n_items if any_sign else np.minimum(4 * work, data.n_items)) + 20 * job.keep
    blocks = balanced_blocks(costs, 8 + int(costs.sum()) // _WORK_PER_BLOCK)
    counts, items, similarities = zip(*map_blocks(_nearest_in_block, job, blocks), strict=True)
    return Graph(starts_of(np.concatenate(counts)), np.concatenate(items), np.concatenate(similarities))


def _refuse_if_too_large(job: _Job) -> None:
    pairs = len(job.work) * job.keep if job.any_sign else int(np.minimum(job.work, job.keep).sum())
    require_memory(pairs * _BYTES_PER_PAIR, f"Up to {pairs:,} pairs of similar items", "Keep fewer neighbours.")


def counted_ratings(data: FitData) -> Mask:
    """Marks at most MOST_RATINGS_PER_USER ratings of each user, chosen by hash."""
    users: Histories = data.histories
    counted = np.ones(len(users.items), np.bool_)
    hashes = data.pair_hashes()
    for user in np.flatnonzero(users.lengths > MOST_RATINGS_PER_USER):
        span = slice(users.starts[user], users.starts[user + 1])
        counted[span][np.argsort(hashes[span], kind="stable")[MOST_RATINGS_PER_USER:]] = False
    return counted


def _nearest_in_block(job: _Job, block: slice) -> tuple[Ints, Ints, Floats]:
    return nearest(
        block.start, block.stop, *job.by_user, *job.by_item, job.work,
        job.keep, np.float32(job.shrinkage), job.any_sign, fixed(job.lanes),
    )  # fmt: skip


@kernel
def _by_item(starts: Ints, items: Ints, values: Floats, n_items: int) -> tuple[tuple[Ints, Ints, Floats], Ints]:
    """The same ratings with a row for each item; and each item's number of pairs."""
    item_starts = np.zeros(n_items + 2, np.int64)
    for item in items:
        item_starts[item + 2] += 1
    for at in range(2, n_items + 2):
        item_starts[at] += item_starts[at - 1]
    raters, given = np.empty(len(items), np.uint32), np.empty(len(items), np.float32)
    work = np.zeros(n_items, np.int64)
    for user in range(len(starts) - 1):
        for at in range(starts[user], starts[user + 1]):
            item = items[at]
            place = item_starts[item + 1]
            item_starts[item + 1] += 1
            raters[place], given[place] = user, values[at]
            work[item] += starts[user + 1] - starts[user]
    return (item_starts[:-1], raters, given), work
