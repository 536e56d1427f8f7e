"""`hybrid`: how likely the user is to try an item, times how much they would like it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from annotated_types import Ge, Le

from tasteflow.data.histories import Histories
from tasteflow.data.scale import HIGHEST
from tasteflow.data.training import TrainingSet, sample_by_hash
from tasteflow.data.weights import Target, coefficients, mixed
from tasteflow.kernels.arrays import Arrays, Floats, Ints
from tasteflow.models.base import Executor, Family, Ladder, Model, Range, Rater, Settings
from tasteflow.models.ease import Ease
from tasteflow.models.registry import rounded
from tasteflow.ranking.shifts import shifts_by_aspect
from tasteflow.ranking.tiles import Scorer, Tile, user_blocks

_MOST_BOOST = 1.5
"""A cap on the exponent. It lets most of the catalogue be ruled out before any rating is predicted."""

_FULL_TILT = 0.25
"""A preference's distance from equal weights levels off here, or an extreme one would list oddities alone."""

_WANTED_SHIFT = 0.16
"""The share of a list that doubling one aspect's weight should change. More costs accuracy quickly."""
_FIRST_STRENGTH, _MOST_STRENGTH = 15.0, 60.0
_USERS_TO_SHIFT, _LIST_LENGTH = 400, 10


@dataclass(frozen=True)
class HybridSettings(Settings):
    ranker: str = "ease"
    """The entry that says how likely an item is to be tried. It is of the ease family."""
    rater: str = "bayes-mf"
    """The entry that predicts the rating."""
    liking: Annotated[float, Ge(0), Le(10)] | None = None
    """How much a point of predicted rating, of 1 to 5, adds to the log of the score."""
    strength: Annotated[float, Ge(0), Le(1000)] | None = None
    """How much the user's weights are amplified. Unset, it is found from how far they move the lists."""

    SCORING_ONLY: ClassVar[tuple[str, ...]] = ("liking", "strength")
    # nDCG does not see how much the hits are liked, so a sliver of it is not worth less liking.
    ADAPTED: ClassVar[dict[str, Ladder]] = {"liking": Ladder(0.6, 2, margin=0.02)}

    @property
    def unset(self) -> bool:
        return super().unset or self.strength is None

    @property
    def parts(self) -> tuple[str, ...]:
        return self.ranker, self.rater

    def check_parts(self, parts: Sequence[tuple[Family, Settings]]) -> str | None:
        (ranker, _), (rater, settings) = parts
        able = ranker.model is Ease and issubclass(rater.model, Rater) and settings.takes_weights and not rater.textbook
        return None if able else "a ranker of the ease family, and a rater that can use weights"

    def calibrated(self, open_model: Callable[[Self], Model[Any]], data: TrainingSet) -> Self:
        """No rating says what a user prefers, so `strength` is set by how far a preference moves their list."""
        if self.strength is not None:
            return self
        users, strength = data.histories.take(sample_by_hash(data.user_hashes, _USERS_TO_SHIFT)), _FIRST_STRENGTH
        for _ in range(3 if len(data.mix) > 2 else 0):
            model = open_model(replace(self, strength=strength))
            shift = np.mean(shifts_by_aspect(model.mix, users, data.item_counts, _LIST_LENGTH))
            strength = min(strength * _WANTED_SHIFT / max(float(shift), 1e-3), _MOST_STRENGTH)
        return replace(self, strength=rounded(strength))


class Hybrid(Model[HybridSettings]):
    """score = ease × exp(liking·(rating − 5) + strength·(rating − rating under equal weights)).

    Aspects are so correlated that the weighted rating alone would change about 1% of a list.
    """

    general_reason: ClassVar[str] = Ease.general_reason

    @property
    def ease(self) -> Ease:
        ease = self.parts[self.settings.ranker]
        assert isinstance(ease, Ease)
        return ease

    @property
    def rater(self) -> Rater[Any]:
        rater = self.parts[self.settings.rater]
        assert isinstance(rater, Rater)
        return rater

    def mix(self, target: Target) -> Scorer:
        liking, mix = self.settings.liking or 0, np.array(target.mix)
        exponent = liking * mix
        if target.weights:
            equal = [sum(target.weights) / len(target.weights)] * len(target.weights)
            tilt = mix - np.array(coefficients(equal, target.blend))
            exponent += (self.settings.strength or 0) * tilt / np.hypot(1, np.linalg.norm(tilt) / _FULL_TILT)
        return _HybridScorer(self.ease, self.rater, replace(target, mix=tuple(exponent)), -liking * HIGHEST)

    def explain(self, user: Histories, items: Ints, target: Target) -> Floats:
        """Up to a factor for each item, which leaves their order as it is."""
        return self.ease.explain(user, items, target)


class _HybridScorer:
    def __init__(self, ease: Ease, rater: Rater[Any], exponent: Target, offset: float) -> None:
        self._ease, self._rater, self._exponent, self._offset = ease, rater, exponent, np.float32(offset)
        self._head_exponents = rater.score_items(exponent, ease.head)

    def tiles(self, users: Histories, floors: Floats) -> Iterator[Tile]:
        ease = self._ease
        for rows, block in user_blocks(users, len(ease.head)):
            yield Tile(rows, ease.head[None], self._boost(ease.head_scores(block), self._head_exponents(block)))
            pairs, scores = ease.tail_scores(block, floors[rows] * np.float32(0.999 / np.exp(_MOST_BOOST)))
            if len(scores):
                exponents = mixed(self._rater.predict(block, pairs), self._exponent)
                yield Tile(rows[pairs.rows], pairs.items[:, None], self._boost(scores, exponents)[:, None])

    def _boost(self, scores: Floats, exponents: Floats) -> Floats:
        exponents += self._offset
        scores *= np.exp(np.minimum(exponents, np.float32(_MOST_BOOST), out=exponents), out=exponents)
        return scores


def fit(data: TrainingSet, settings: HybridSettings, executor: Executor) -> Arrays:
    """It learns nothing itself: its two parts are fitted as models of their own."""
    return {}


FAMILY = Family(HybridSettings, Hybrid, f"{__name__}:fit", search_space={"liking": Range(0.1, 3)}, preference=10)
