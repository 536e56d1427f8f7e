"""What missed a user's shortlist, for a long or narrowly filtered list: by the first stage's score and by likeness."""

from collections.abc import Iterator

import numpy as np

from tasteflow.kernels.arrays import Floats, Ints, Mask, even_blocks
from tasteflow.kernels.lazy import lazy_property
from tasteflow.models.hybrid.shortlist import Shortlist, Shortlister
from tasteflow.models.hybrid.signals import LAST
from tasteflow.ranking.tiles import TILE_SCORES, Tile

_MOST_ITEMS = 20_000
"""Of those allowed, by their standing. The fallback lists any others, so a user's cost does not grow with them."""
_LIKENESS = 0.3
"""What a perfect likeness counts, where the user's strongest evidence counts 1."""


class Rest:
    def __init__(self, shortlister: Shortlister, allowed: Mask | None) -> None:
        self._shortlister, self._allowed = shortlister, allowed

    @lazy_property
    def _pool(self) -> tuple[Ints, Ints]:
        """The items to score; and every item's column, which for any other is a spare last one."""
        order = self._shortlister.fallback
        items = (order if self._allowed is None else order[self._allowed[order]])[:_MOST_ITEMS]
        columns = np.full(len(order), len(items))
        columns[items] = np.arange(len(items))
        return items, columns

    def tiles(self, shortlist: Shortlist, rows: Ints, ceilings: Floats) -> Iterator[Tile]:
        """For those `rows` of the shortlist, scaled to lie below their `ceilings`."""
        shortlister, signals, (items, columns) = self._shortlister, self._shortlister.signals, self._pool
        for block in even_blocks(len(rows), 1 + TILE_SCORES // (len(items) + 1)):
            users = shortlist.users.take(own := rows[block])
            places, scores = np.arange(len(own)), np.zeros((len(own), len(items) + 1), np.float32)
            for at, listed, found in shortlister.tiles(users, np.full(len(own), -np.inf, np.float32), len(columns)):
                scores[at[:, None], columns[listed]] = np.nan_to_num(found)
            if signals.features:
                inputs = signals.inputs(users)
                profile = inputs.approval + users.lengths.repeat(users.lengths) ** 0.5 * inputs.values[:, LAST]
                likeness = signals.features.likeness(users.pairs, profile.astype(np.float32), items[None])
                scores[:, :-1] += np.float32(_LIKENESS) * likeness.clip(0, 1) * shortlister.lifts[items]
            scores[places[:, None], np.where(shortlist.filled[own], columns[shortlist.items[own]], len(items))] = 0
            highest = shortlist.bounds[own] + np.float32(_LIKENESS) * shortlister.most_lift
            scores *= (np.float32(0.99) * ceilings[block] / highest)[:, None]
            yield Tile(places + block.start, items[None], np.where(scores[:, :-1] > 0, scores[:, :-1], np.nan))
