"""`hybrid` as stores of format 1 hold it. It is never fitted, and is here so that those versions keep their answers."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tasteflow.data.histories import Histories
from tasteflow.data.scale import HIGHEST
from tasteflow.data.weights import Target, mixed
from tasteflow.kernels.arrays import Floats, Ints
from tasteflow.models.base import Family, Model, ReasonKind, Settings
from tasteflow.models.hybrid.tilt import tilt_of
from tasteflow.ranking.tiles import Scorer, Tile, user_blocks

_MOST_BOOST = 1.5


@dataclass(frozen=True)
class ProductSettings(Settings):
    ranker: str
    rater: str
    liking: float
    strength: float

    @property
    def parts(self) -> tuple[str, ...]:
        return self.ranker, self.rater


class Product(Model[ProductSettings]):
    """score = ease × exp(liking·(rating − 5) + strength·(rating − rating under equal weights))."""

    @property
    def general_reason(self) -> ReasonKind:
        return "often-tried"

    def mix(self, target: Target) -> Scorer:
        settings = self.settings
        exponent = settings.liking * np.array(target.mix) + settings.strength * tilt_of(target)
        ease, rater = (self.parts[name] for name in settings.parts)
        return _ProductScorer(ease, rater, replace(target, mix=tuple(exponent)), -settings.liking * HIGHEST)

    def explain(self, user: Histories, items: Ints, target: Target) -> Floats:
        return self.parts[self.settings.ranker].explain(user, items, target)


class _ProductScorer:
    def __init__(self, ease: Any, rater: Any, exponent: Target, offset: float) -> None:
        self._ease, self._rater, self._exponent, self._offset = ease, rater, exponent, np.float32(offset)
        self._head_exponents = rater.score_items(exponent, ease.head)

    def tiles(self, users: Histories, floors: Floats) -> Iterator[Tile]:
        ease = self._ease
        for rows, block in user_blocks(users, len(ease.head)):
            inputs = ease.inputs(block)
            yield Tile(rows, ease.head[None], self._boost(ease.head_scores(block), self._head_exponents(block)))
            pairs, scores = ease.tail_sums(block, inputs, floors[rows] * np.float32(0.999 / np.exp(_MOST_BOOST)))
            if len(scores):
                exponents = mixed(self._rater.predict(block, pairs), self._exponent)
                yield Tile(rows[pairs.rows], pairs.items[:, None], self._boost(scores, exponents)[:, None])

    def _boost(self, scores: Floats, exponents: Floats) -> Floats:
        exponents += self._offset
        scores *= np.exp(np.minimum(exponents, np.float32(_MOST_BOOST), out=exponents), out=exponents)
        return scores


FAMILY = Family(ProductSettings, Product, fit="")
