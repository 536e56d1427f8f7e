"""The fit for `ease`."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.linalg import lapack

from tasteflow.data.feedback import approval
from tasteflow.data.times import trend
from tasteflow.data.training import TrainingSet
from tasteflow.errors import InputError
from tasteflow.kernels.arrays import Arrays, Floats, Ints, balanced_blocks
from tasteflow.kernels.graph import Graph
from tasteflow.kernels.jit import kernel
from tasteflow.kernels.lazy import Lazy
from tasteflow.models.base import Executor
from tasteflow.models.ease import EaseSettings
from tasteflow.models.shared.similarity import Values, nearest_items
from tasteflow.ranking.top_n import by_popularity

_BLOCKS = 16


@dataclass(frozen=True)
class _Counts:
    """Co-raters, counted by their approval of both items. They do not depend on the penalty."""

    head: Ints
    places: Ints
    gram: Floats
    """Of the head; the upper triangle."""
    totals: Floats
    to_head: Graph
    """From the items outside the head, to places in it."""
    to_tail: Graph


def fit(data: TrainingSet, settings: EaseSettings, executor: Executor) -> Arrays:
    counted = settings.head, settings.neighbours, settings.heavy_users
    counts = data.shared(("counts", *counted), lambda: _count(data, settings, executor))
    l2, head = settings.l2 or 0, counts.head
    discounts = (np.maximum(data.item_counts, 1.0) ** -(settings.discount or 0)).astype(np.float32)

    def first_order(links: Graph, discounts: Floats) -> Graph:
        """The regression's first term: co-raters over the source's diagonal entry."""
        divisors = np.repeat((l2 + 2 * counts.totals).astype(np.float32), np.diff(links.starts))
        return links._replace(similarities=links.similarities / divisors * discounts.take(links.items))

    return {
        "neutral": np.array([data.neutral], np.float32),
        "head": head,
        "places": counts.places,
        "weights": data.shared(("regression", *counted, l2), lambda: _regress(counts.gram, l2)) * discounts[head],
        **first_order(counts.to_head, discounts[head]).arrays("to_head"),
        **first_order(counts.to_tail, discounts).arrays("to_tail"),
    }


def _regress(gram: Floats, l2: float) -> Floats:
    """Source × target: the ridge regression of each item on all the others, from one inverse."""
    penalised = gram.copy()
    np.fill_diagonal(penalised, 2 * gram.diagonal() + l2)
    # Transposed, the upper triangle is the lower one of a Fortran array, which LAPACK can use in place.
    factor, failed = lapack.spotrf(penalised.T, lower=True, overwrite_a=True)
    if failed:
        raise InputError(f"The regression of ease is singular with l2 = {l2:g}: set a higher one.")
    triangle = lapack.spotri(factor, lower=True, overwrite_c=True)[0].T
    weights: Floats = triangle + triangle.T
    weights *= -1 / triangle.diagonal()
    np.fill_diagonal(weights, 0)
    return weights


def _count(data: TrainingSet, settings: EaseSettings, executor: Executor) -> _Counts:
    users, size = data.histories, min(settings.head, data.n_items)
    executor.require_memory(16 * size**2, f"A head of {size:,} items", "Set a smaller `head` for ease.")
    shares = data.item_counts / max(len(users.items), 1)
    if data.period and data.chronological:
        shares = shares + trend(users, data.n_items, data.period)
    head = np.sort(by_popularity(shares)[:size])
    places = np.full(data.n_items, size, np.uint32)
    places[head] = np.arange(size)
    weighed = float(np.maximum(users.lengths, 1.0) ** -settings.heavy_users @ users.lengths)
    values = partial(_approvals, data.neutral, settings.heavy_users, max(len(users.items), 1) / max(weighed, 1e-9))

    in_head = Lazy(partial(_in_head, data, values, places, size))
    blocks = balanced_blocks(data.item_counts[head] * np.linspace(1, 0.1, size) + 1, _BLOCKS)
    gram = np.concatenate(executor.map(partial(_gram_rows, in_head, size), blocks))
    del in_head

    links = Graph.empty(data.n_items)
    if size < data.n_items:
        links = nearest_items(data, values, executor, keep=settings.neighbours, shrinkage=0, norms="none")
    reached = places.take(links.items)
    to_head = links._replace(items=reached).where((reached < size) & np.repeat(places == size, np.diff(links.starts)))
    sums = users.sums_by_item(data.n_items, lambda part: {"squares": values(data.of_partition(part)) ** 2})
    return _Counts(head, places, gram, sums["squares"], to_head, links.where(reached == size))


def _approvals(neutral: float, heavy_users: float, scale: float, data: TrainingSet) -> Floats:
    users = data.histories
    user_weights = np.maximum(users.lengths, 1.0) ** -heavy_users * scale
    values: Floats = approval(users, neutral) * np.sqrt(user_weights, dtype=np.float32).repeat(users.lengths)
    return values


def _in_head(data: TrainingSet, values: Values, places: Ints, size: int) -> Graph:
    """From each user to the places of their items."""
    rated = (
        Graph(part.users.starts, places.take(part.users.items), values(data.of_partition(part)))
        for part in data.histories.partitions()
    )
    return Graph.joined(each.where(each.items < size) for each in rated).frozen()


def _gram_rows(in_head: Lazy[Graph], size: int, rows: slice) -> Floats:
    return _gram(*in_head.get(), size, rows.start, rows.stop)


@kernel
def _gram(starts: Ints, places: Ints, values: Floats, size: int, first: int, last: int) -> Floats:
    gram = np.zeros((last - first, size), np.float32)
    for user in range(len(starts) - 1):
        rated, own = places[starts[user] : starts[user + 1]], values[starts[user] : starts[user + 1]]
        for at in range(len(rated)):
            if rated[at] >= last:
                break
            if rated[at] >= first:
                row, value, others, theirs = gram[rated[at] - first], own[at], rated[at:], own[at:]
                for j in range(len(others)):
                    row[others[j]] += value * theirs[j]
    return gram
