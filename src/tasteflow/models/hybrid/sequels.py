"""What follows what: links between items that the same people came to one soon after the other."""

import numpy as np

from tasteflow.data.feedback import approval
from tasteflow.data.histories import Partition, pair_keys
from tasteflow.data.training import TrainingSet
from tasteflow.kernels.arrays import Arrays, Floats, Ints, entry_rows, starts_of
from tasteflow.kernels.graph import Graph
from tasteflow.kernels.jit import kernel
from tasteflow.kernels.pairs import keep_greatest
from tasteflow.kernels.partitions import even_partitions, joined

_WINDOW, _BACKWARDS, _FOLLOWERS_KEPT = 5, 0.5, 50
_HALF_LIFE = 26.0
"""In periods."""
_DAMPING = 10.0
_SECOND_STEP, _LEAST_STEP, _FURTHER_KEPT = 3.0, 0.005, 64


def sequels(data: TrainingSet, age: Floats) -> Arrays:
    """`follows` links each item to those liked around then, `next` to those just after it, and `further` to those
    within two steps of `follows`. A link is a share of all that follows the item. Old ones fade.
    """
    tie_breaks = _ranks(data.item_hashes)

    def in_order(part: Partition) -> Arrays:
        users, own_age = part.users, age[part.entries]
        order = np.argsort(pair_keys(_ranks(pair_keys(users.rows, _ranks(-own_age))), tie_breaks.take(users.items)))
        liking = np.maximum(approval(users, data.neutral), 0) * np.exp2(-own_age / (2 * _HALF_LIFE))
        return {"owners": part.raters, "items": users.items[order], "liking": liking[order].astype(np.float32)}

    owners, items, liking = joined(map(in_order, data.histories.partitions())).values()
    place_type = np.promote_types(np.uint32, np.min_scalar_type(len(items)))
    occurrences = (
        (items[each], np.arange(each.start, each.stop, dtype=place_type), liking[each])
        for each in even_partitions(len(items))
    )
    by_item = Graph.of_streamed_links(occurrences, data.item_counts)

    def linked(weights: Floats) -> tuple[Graph, Floats]:
        job = by_item.starts, by_item.items, owners, items, liking, weights.astype(np.float32)
        counts, followers, shares, totals = _near_in_time(*job)
        return Graph(starts_of(counts), followers, shares).frozen(), totals

    steps = np.arange(-_WINDOW, _WINDOW + 1)
    apart = np.maximum(np.abs(steps), 1)
    follows, _ = linked(np.where(steps < 0, _BACKWARDS, steps > 0) / np.sqrt(apart))
    after, totals = linked((steps > 0) / apart)
    return follows.arrays("follows") | after.arrays("next") | _two_steps(follows).arrays("further") | {"onward": totals}


def _ranks(values: Floats | Ints) -> Ints:
    """Equal values share one. Sorting by these, packed in pairs, takes under half the time of np.lexsort."""
    return np.unique(values, return_inverse=True)[1]


def _two_steps(follows: Graph) -> Graph:
    own, first = np.arange(len(follows.starts) - 1, dtype=np.uint32), follows.where(follows.similarities > _LEAST_STEP)
    weights = np.append(np.ones(len(own)), _SECOND_STEP * first.similarities).astype(np.float32)
    ways = Graph.of_links(np.append(own, entry_rows(first.starts)), np.append(own, first.items), weights, len(own))
    itself, none = (np.arange(len(own) + 1), own), np.empty((len(own), 0), np.int32)
    ends, sums = follows.strongest(ways, len(own), _FURTHER_KEPT, itself, none)
    return Graph(starts_of((ends >= 0).sum(axis=1)), ends[ends >= 0].astype(np.uint32), sums[ends >= 0])


@kernel
def _near_in_time(
    starts: Ints, places: Ints, owners: Ints, items: Ints, liking: Floats, by_step: Floats
) -> tuple[Ints, Ints, Floats, Floats]:
    """`items` holds each user's in order of time, and `places` says where in it each item occurs."""
    n_items = len(starts) - 1
    counts, sums, totals = np.zeros(n_items, np.int64), np.zeros(n_items, np.float32), np.empty(n_items, np.float32)
    room = min(n_items * _FOLLOWERS_KEPT, 2 * _WINDOW * len(items)) + n_items + 1
    kept, shares, end = np.empty(room, np.uint32), np.empty(room, np.float32), 0
    for item in range(n_items):
        first, total = end, np.float32(_DAMPING)
        for place in places[starts[item] : starts[item + 1]]:
            at = int(np.int64(place))
            for other in range(max(at - _WINDOW, 0), min(at + _WINDOW + 1, len(items))):
                weight = liking[at] * liking[other] * by_step[other - at + _WINDOW]
                if owners[other] == owners[at] and weight > 1e-9:
                    kept[end] = items[other]
                    end += sums[items[other]] == 0
                    sums[items[other]] += weight
                    total += weight
        for at in range(first, end):
            shares[at], sums[kept[at]] = sums[kept[at]] / total, 0
        if end - first > _FOLLOWERS_KEPT:
            keep_greatest(kept[first:end], shares[first:end], _FOLLOWERS_KEPT, np.float32(0))
            end = first + _FOLLOWERS_KEPT
        counts[item], totals[item] = end - first, total
    return counts, kept[:end].copy(), shares[:end].copy(), totals
