"""How a model hands its scores to the ranking: a tile of users and items at a time."""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

import numpy as np

from tasteflow.data.histories import Histories
from tasteflow.kernels.arrays import Floats, Ints, even_blocks
from tasteflow.kernels.jit import kernel

TILE_SCORES = 1 << 18
"""Scores in a tile: few enough to stay in the processor's cache until they are ranked."""


class Tile(NamedTuple):
    """Scores for some rows of a `Histories` and some items. NaN means that there is no evidence."""

    rows: Ints
    items: Ints
    """One line of items for all the rows, or one for each."""
    scores: Floats


class Scorer(Protocol):
    """A model mixed for one weighting.

    It may have a `fallback` of its own, which `rank` then takes. If it is `signed`, and so gives no score where the
    evidence is against an item, `rank` keeps the kin of a user's dislikes for the very end of the fallback.
    If it has a method `within`, `rank` gives that the mask of allowed items, and uses the scorer that it returns.
    """

    def tiles(self, users: Histories, floors: Floats) -> Iterator[Tile]:
        """Score every user and item at most once, not counting NaN.

        The caller raises `floors` after each tile to the score that each user's list now takes to
        enter. A score that is certain to be lower may be left out.
        """


def all_scores(scorer: Scorer, users: Histories, n_items: int) -> Floats:
    """Users × items."""
    scores = np.full((len(users), n_items), np.nan, np.float32)
    for tile in scorer.tiles(users, np.full(len(users), -np.inf, np.float32)):
        rows, items, known = np.broadcast_arrays(tile.rows[:, None], tile.items, ~np.isnan(tile.scores))
        scores[rows[known], items[known]] = tile.scores[known]
    return scores


def user_blocks(users: Histories, width: int) -> Iterator[tuple[Ints, Histories]]:
    """As many users at a time as make a tile of `width` items."""
    for block in even_blocks(len(users), max(1, TILE_SCORES // width)):
        yield np.arange(block.start, block.stop), users.block(block)


@kernel
def only_positive(scores: Floats) -> Floats:
    """In place. Where scores are sums of evidence, one that is not positive is no evidence."""
    flat = scores.reshape(-1)
    for at in range(len(flat)):
        flat[at] = flat[at] if flat[at] > 0 else np.float32(np.nan)
    return scores
