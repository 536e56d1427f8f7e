"""Pair generation fused with similarity, a block of items at a time.

BeerAdvocate has over 10⁹ co-rating pairs. Each item's pairs are summed into one reused row and cut
to its nearest neighbours at once, so neither the pairs nor an item × item matrix is ever held.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from tasteflow.tasks.cluster import map_blocks, require_memory
from tasteflow.tasks.fit.data import FitData

from tasteflow.arrays import Floats, Ints, Mask, balanced_blocks, starts_of
from tasteflow.histories import Histories
from tasteflow.jit import kernel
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
    inverse_norms: Floats | None
    keep: int
    shrinkage: float
    any_sign: bool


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
    by_item, work, squares = _by_item(users.starts, users.items, values, data.n_items)
    inverse_norms = np.divide(1, np.sqrt(squares), out=np.zeros(len(squares)), where=squares > 1e-9)
    if norms == "none":
        inverse_norms[:] = 1
    job = _Job(
        by_user=Graph(users.starts, users.items, values),
        by_item=Graph(*by_item),
        work=work,
        inverse_norms=None if norms == "co-raters" else inverse_norms.astype(np.float32),
        keep=min(keep, data.n_items),
        shrinkage=shrinkage,
        any_sign=any_sign,
    )
    _refuse_if_too_large(job)
    costs = work + (data.n_items if any_sign else 3 * np.minimum(work, data.n_items)) + 4 * job.keep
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
    return _nearest(
        block.start,
        block.stop,
        *job.by_user,
        *job.by_item,
        job.work,
        job.inverse_norms,
        job.keep,
        np.float32(job.shrinkage),
        job.any_sign,
    )


@kernel
def _by_item(starts: Ints, items: Ints, values: Floats, n_items: int) -> tuple[tuple[Ints, Ints, Floats], Ints, Floats]:
    """The same ratings with a row for each item; each item's number of pairs; and its squared norm."""
    item_starts = np.zeros(n_items + 2, np.int64)
    for item in items:
        item_starts[item + 2] += 1
    for at in range(2, n_items + 2):
        item_starts[at] += item_starts[at - 1]
    raters, given = np.empty(len(items), np.uint32), np.empty(len(items), np.float32)
    work, squares = np.zeros(n_items, np.int64), np.zeros(n_items)
    for user in range(len(starts) - 1):
        for at in range(starts[user], starts[user + 1]):
            item = items[at]
            place = item_starts[item + 1]
            item_starts[item + 1] += 1
            raters[place], given[place] = user, values[at]
            work[item] += starts[user + 1] - starts[user]
            squares[item] += values[at] * values[at]
    return (item_starts[:-1], raters, given), work, squares


@kernel
def _nearest(
    first: int,
    last: int,
    user_starts: Ints,
    user_items: Ints,
    user_values: Floats,
    item_starts: Ints,
    raters: Ints,
    item_values: Floats,
    work: Ints,
    inverse_norms: Floats | None,
    keep: int,
    shrinkage: np.float32,
    any_sign: bool,
) -> tuple[Ints, Ints, Floats]:
    """numba compiles this once with norms and once without, so neither form tests for the other."""
    n_items = len(work)
    width = 4 if inverse_norms is None else 2
    sums = np.zeros(n_items * width, np.float32)  # product, co-raters and, if needed, both squared norms
    found_items, found = np.empty(n_items + 1, np.uint32), np.empty(n_items, np.float32)
    counts = np.zeros(last - first, np.int64)
    items, similarities = np.empty(len(counts) * keep, np.uint32), np.empty(len(counts) * keep, np.float32)
    total = 0
    for item in range(first, last):
        for at in range(item_starts[item], item_starts[item + 1]):
            user, own = raters[at], item_values[at]
            others = user_items[user_starts[user] : user_starts[user + 1]]
            values = user_values[user_starts[user] : user_starts[user + 1]]
            for j in range(len(others)):
                slot, other = np.int64(others[j]) * width, values[j]
                sums[slot] += own * other
                sums[slot + 1] += np.float32(1)
                if inverse_norms is None:
                    sums[slot + 2] += own * own
                    sums[slot + 3] += other * other
        n_found = 0
        for candidate in range(n_items):
            found_items[n_found] = candidate
            n_found += (sums[candidate * width + 1] > 0) | any_sign
        n_kept = 0
        for j in range(n_found):
            other_item = found_items[j]
            slot = np.int64(other_item) * width
            similarity = sums[slot] * sums[slot + 1] / (sums[slot + 1] + shrinkage)
            if inverse_norms is None:
                similarity /= np.sqrt(sums[slot + 2] * sums[slot + 3])
                sums[slot + 2] = sums[slot + 3] = 0
            else:
                similarity *= inverse_norms[item] * inverse_norms[other_item]
            sums[slot] = sums[slot + 1] = 0
            similarity = similarity if np.isfinite(similarity) else np.float32(0)
            found_items[n_kept], found[n_kept] = other_item, similarity
            n_kept += ((similarity > 0) | any_sign) & (other_item != item)
        counts[item - first] = _select(found_items[:n_kept], found[:n_kept], keep, items[total:], similarities[total:])
        total += counts[item - first]
    return counts, items[:total].copy(), similarities[:total].copy()


@kernel
def _select(items: Ints, values: Floats, keep: int, kept_items: Ints, kept_values: Floats) -> int:
    """Copy out the `keep` greatest, in their given order; of equals, the first. Returns how many."""
    cut, spare = np.float32(-np.inf), 0
    if len(values) > keep:
        cut, spare = _cut(values, keep)
    count = 0
    for j in range(len(values)):
        if values[j] >= cut:
            if values[j] == cut:
                if spare == 0:
                    continue
                spare -= 1
            kept_items[count], kept_values[count] = items[j], values[j]
            count += 1
    return count


@kernel
def _cut(values: Floats, keep: int) -> tuple[np.float32, int]:
    """The `keep`-th greatest value, and how many of its equals are within the first `keep`.

    Found by bisection, because counting vectorises and a selection algorithm's branches do not.
    """
    pool = values.copy()
    while True:
        low, high = pool[0], pool[0]
        for value in pool:
            low, high = min(low, value), max(high, value)
        if low == high:
            return low, keep
        middle = max(np.float32(0.5) * (low + high), np.nextafter(low, high))
        above = 0
        for j in range(len(pool)):
            above += pool[j] >= middle
        upper, size = above >= keep, 0
        for value in pool:
            pool[size] = value
            size += (value >= middle) == upper
        pool = pool[:size]
        keep -= 0 if upper else above
