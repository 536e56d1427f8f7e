"""Scoring many items with a neighbour model: each rating is pushed to the items that count it as a neighbour.

A user's neighbours can lift an item above its base only so far. With no similarity above `gain` × damping,
the lift is at most the t at which gain × Σ max(residual − t, 0) = t. That gives the buckets' ceilings.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from tasteflow.data.histories import Histories
from tasteflow.data.weights import Target, mixed
from tasteflow.kernels.arrays import Floats, Ints, entry_rows, frozen, growing_edges, reduce_rows
from tasteflow.kernels.graph import Graph
from tasteflow.kernels.jit import kernel
from tasteflow.ranking.pruning import ROUNDING, bucket_order, visits
from tasteflow.ranking.tiles import Tile, only_positive

_FIRST_BUCKET = 256
_GAIN_STEP, _GAIN_CLASSES = 1.6, 14
"""Gains are rounded up to a few classes, so that a user's lift is solved only for those."""


class Formula(NamedTuple):
    """rating(u,i) = base(i) + b_u + Σ s·(r − centre(j) − b_u) / (damping(i) + share·Σ s)."""

    base: Floats
    centre: Floats
    damping: Floats
    share: float


class ReverseNeighbours:
    """A model's buckets. They serve every weighting, as reversing a bucket's links is the slow part."""

    def __init__(self, graph: Graph, formula: Formula) -> None:
        self.formula, self._graph = formula, graph
        damping = formula.damping[:-1]
        self.bounded = formula.share == 1 and bool((damping >= 1e-6).all())
        self.strongest = reduce_rows(np.maximum, graph.similarities, graph.starts).clip(min=0)
        gains = self.strongest / damping if self.bounded else self.strongest
        self.gains = (gains.max() * _GAIN_STEP ** np.arange(1.0 - _GAIN_CLASSES, 1)).astype(np.float32)
        # The lift of a user with some hundreds of ratings grows about like this.
        order = bucket_order(formula.base[:-1, 0] + np.float32(0.25) * np.log1p(60 * gains))
        self.edges = growing_edges(len(order), _FIRST_BUCKET, 2)
        cells = entry_rows(self.edges) * _GAIN_CLASSES + self.gains.searchsorted(gains[order])
        self.order = order[np.argsort(cells.astype(np.uint16), kind="stable")].astype(np.uint32)
        """By bucket, and within one by class."""
        self.cells, self.cell_starts = np.unique(np.sort(cells), return_index=True)
        self._links: dict[int, Graph] = {}

    def span(self, bucket: int) -> slice:
        return slice(self.edges[bucket], self.edges[bucket + 1])

    def links(self, bucket: int) -> Graph:
        """Reversed on first use. Storing them would double the model's size, and most buckets are seldom opened."""
        if bucket not in self._links:
            self._links[bucket] = self._graph.into(self.order[self.span(bucket)])
        return self._links[bucket]


class NeighbourScorer:
    def __init__(
        self, reverse: ReverseNeighbours, target: Target, user_side: Callable[[Histories], tuple[Floats, Floats]]
    ) -> None:
        """`user_side` gives the users' biases and their ratings' residuals, by column."""
        self._reverse, self._target, self._user_side = reverse, target, user_side
        self._base = mixed(reverse.formula.base, target).take(reverse.order)
        self._damping = reverse.formula.damping.take(reverse.order)
        self._highest = np.full((len(reverse.edges) - 1, _GAIN_CLASSES), -np.inf, np.float32)
        self._highest.flat[reverse.cells] = np.maximum.reduceat(self._base, reverse.cell_starts)

    def tiles(self, users: Histories, floors: Floats) -> Iterator[Tile]:
        reverse = self._reverse
        biases, residuals = (mixed(columns, self._target) for columns in self._user_side(users))
        if reverse.bounded:
            ceilings = _ceilings(users.starts, residuals, biases, reverse.gains, self._highest)
        else:
            ceilings = np.full((len(self._highest), len(users)), np.inf, np.float32)
        for bucket, rows in visits(reverse.edges, ceilings, floors):
            span, share = reverse.span(bucket), np.float32(reverse.formula.share)
            scores = _push(
                *reverse.links(bucket), users.starts, users.items, residuals, biases, frozen(rows),
                self._base[span], self._damping[span], share,
            )  # fmt: skip
            yield Tile(rows, reverse.order[None, span], scores)


class EvidenceScorer:
    """score = Σ s·(r − middling). It is at most the item's greatest similarity times Σ max(r − middling, 0)."""

    signed = True

    def __init__(self, reverse: ReverseNeighbours, target: Target, middling: np.float32) -> None:
        self._reverse, self._target, self._middling = reverse, target, middling
        self._strongest = np.maximum.reduceat(reverse.strongest.take(reverse.order), reverse.edges[:-1])

    def tiles(self, users: Histories, floors: Floats) -> Iterator[Tile]:
        reverse, inputs = self._reverse, mixed(users.ratings, self._target) - self._middling
        ceilings = np.outer(
            self._strongest * (1 + 10 * ROUNDING), reduce_rows(np.add, inputs.clip(min=0), users.starts)
        )
        for bucket, rows in visits(reverse.edges, ceilings, floors):
            items = reverse.order[reverse.span(bucket)]
            sums = _evidence(*reverse.links(bucket), users.starts, users.items, inputs, frozen(rows), len(items))
            yield Tile(rows, items[None], only_positive(sums))


@kernel
def _evidence(
    starts: Ints,
    targets: Ints,
    similarities: Floats,
    user_starts: Ints,
    rated: Ints,
    inputs: Floats,
    rows: Ints,
    size: int,
) -> Floats:
    sums = np.zeros((len(rows), size), np.float32)
    for row in range(len(rows)):
        own = sums[row]
        for at in range(user_starts[rows[row]], user_starts[rows[row] + 1]):
            given = inputs[at]
            for j in range(np.uint64(starts[rated[at]]), np.uint64(starts[rated[at] + 1])):
                own[targets[j]] += similarities[j] * given
    return sums


@kernel
def _ceilings(starts: Ints, residuals: Floats, biases: Floats, gains: Floats, highest: Floats) -> Floats:
    """Buckets × users. `highest` is the highest base in each bucket in each class of gain."""
    ceilings = np.empty((len(highest), len(biases)), np.float32)
    for user in range(len(biases)):
        own, lift, counted = residuals[starts[user] : starts[user + 1]], np.float32(0), -1
        for bucket in range(len(highest)):
            ceilings[bucket, user] = -np.inf
        for grade in range(len(gains)):
            # Newton's method, from below. The function is piecewise linear, so it ends on the root.
            while True:
                total, count = np.float32(0), np.int32(0)
                for j in range(len(own)):
                    total += own[j] if own[j] > lift else np.float32(0)
                    count = np.int32(count + np.int32(own[j] > lift))
                lift = max(lift, gains[grade] * total / (np.float32(1) + gains[grade] * np.float32(count)))
                if count == counted:
                    break
                counted = int(count)
            counted = -1
            for bucket in range(len(highest)):
                ceiling = highest[bucket, grade] + biases[user] + lift + np.float32(10 * ROUNDING)
                ceilings[bucket, user] = max(ceilings[bucket, user], ceiling)
    return ceilings


@kernel
def _push(
    starts: Ints,
    targets: Ints,
    similarities: Floats,
    user_starts: Ints,
    rated: Ints,
    residuals: Floats,
    biases: Floats,
    rows: Ints,
    base: Floats,
    damping: Floats,
    share: np.float32,
) -> Floats:
    """The given rows of the users × one bucket."""
    scores = np.empty((len(rows), len(base)), np.float32)
    sums = np.zeros(2 * len(base), np.float32)  # Σ s·residual and Σ s side by side, so that a link touches one line
    for row in range(len(rows)):
        user = rows[row]
        for at in range(user_starts[user], user_starts[user + 1]):
            residual = residuals[at]
            for j in range(np.uint64(starts[rated[at]]), np.uint64(starts[rated[at] + 1])):
                slot, weight = np.uint64(targets[j]) * np.uint64(2), similarities[j]
                sums[slot] += weight * residual
                sums[slot + np.uint64(1)] += weight
        bias = biases[user]
        for item in range(len(base)):
            divisor = damping[item] + share * sums[2 * item + 1]
            scores[row, item] = base[item] + bias + sums[2 * item] / (divisor if divisor != 0 else np.float32(np.nan))
        sums.fill(0)
    return scores
