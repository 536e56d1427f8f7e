"""One block's part in a Gibbs sweep. A step needs its own ratings and the other side's factors, and no more."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tasteflow.data.training import scramble
from tasteflow.kernels.arrays import Arrays, Floats, Ints, balanced_blocks
from tasteflow.kernels.graph import Graph
from tasteflow.models.bayes_mf.gibbs_kernels import draw_items, draw_users, shape_of

NORMALS = 1 << 18
_WORK_PER_BLOCK = 60_000


@dataclass(frozen=True)
class Block:
    """Consecutive users with the items that they rated, or items with their raters."""

    rows: slice
    starts: Ints
    others: Ints
    ratings: Floats
    features: Floats
    hashes: Ints
    heard: Floats
    """How much each row counts towards the prior."""


@dataclass(frozen=True, eq=False)
class Blocks:
    """A run of one side's blocks. The arrays have the run's rows alone."""

    rows: list[slice]
    ratings_of: Callable[[slice], Graph]
    features: Floats
    hashes: Ints
    heard: Floats

    @classmethod
    def cut(cls, counts: Ints, ratings_of: Callable[[slice], Graph], *by_row: NDArray[Any]) -> Blocks:
        costs = counts + 10
        return cls(balanced_blocks(costs, 2 * (1 + int(costs.sum()) // (2 * _WORK_PER_BLOCK))), ratings_of, *by_row)

    def _by_row(self, rows: slice) -> tuple[Floats, Ints, Floats]:
        own = slice(rows.start - self.rows[0].start, rows.stop - self.rows[0].start)
        return self.features[own], self.hashes[own], self.heard[own]

    def run(self, numbers: slice) -> Blocks:
        rows = self.rows[numbers]
        return Blocks(rows, self.ratings_of, *self._by_row(slice(rows[0].start, rows[-1].stop)))

    def read(self) -> list[Block]:
        first = self.rows[0].start
        ratings = self.ratings_of(slice(first, self.rows[-1].stop))
        return [
            Block(rows, *ratings.block(slice(rows.start - first, rows.stop - first)).frozen(), *self._by_row(rows))
            for rows in self.rows
        ]


class Priors(NamedTuple):
    """For one side, in one sweep."""

    weights: Floats
    """Of the features, in the prior mean."""
    precision: Floats
    axis_precision: Floats
    salt: int

    def normal_starts(self, block: Block) -> Ints:
        starts: Ints = scramble(block.hashes + np.uint64(self.salt)) % np.uint64(NORMALS)
        return starts


def users_step(block: Block, own: Arrays, shared: Arrays, priors: Priors) -> tuple[Floats, Floats, Floats]:
    """Returns features' × states, the states' scatter about their prior means, and each user's squared errors."""
    rows, biases, means = own["user_rows"], own["user_biases"], block.features @ priors.weights
    squares = np.zeros(biases.shape, np.float32)
    draw_users(
        block.starts, block.others, block.ratings, rows, biases, shared["item_rows"],
        priors.axis_precision, shared["user_precision"][block.rows], means, priors.precision,
        shared["normals"], priors.normal_starts(block), squares, *shape_of(rows.shape[1], biases.shape[1]),
    )  # fmt: skip
    states = np.hstack([rows[:, :-1], biases])
    away = states - means
    return (block.features.T @ states).astype(float), (away.T @ away).astype(float), squares


def items_step(block: Block, own: Arrays, shared: Arrays, priors: Priors) -> tuple[Floats, Floats]:
    """Returns features' × values, and each value's summed square about its prior mean."""
    rows, means = own["item_rows"], block.features @ priors.weights
    draw_items(
        block.starts, block.others, block.ratings, shared["user_rows"], shared["user_biases"], rows,
        priors.axis_precision, shared["user_precision"], means.reshape(rows.shape),
        priors.precision, shared["normals"], priors.normal_starts(block), *shape_of(*rows.shape[1:]),
    )  # fmt: skip
    values = rows.reshape(len(rows), -1)
    means -= values
    return (block.features.T @ values).astype(float), (block.heard @ np.square(means, out=means)).astype(float)
