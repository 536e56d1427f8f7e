"""`hybrid`: a shortlist of candidates, put in order by a blend of signals that is learnt from what people did next.

shortlist.py picks the candidates, signals.py describes them, and blend.py learns how much each signal counts.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from annotated_types import Ge, Le

from tasteflow.data.histories import Histories
from tasteflow.data.training import TrainingSet, sample_by_hash
from tasteflow.data.weights import Target
from tasteflow.errors import unknown
from tasteflow.kernels.arrays import Floats, Ints, even_blocks
from tasteflow.models.base import Family, Model, Outcome, Rater, ReasonKind, Settings
from tasteflow.models.ease import Ease
from tasteflow.models.hybrid import revision_1
from tasteflow.models.hybrid.blend import FIXED, FIXED_FOR_VISITORS, learn_blends
from tasteflow.models.hybrid.shortlist import Shortlist, Shortlister
from tasteflow.models.hybrid.signals import Signals
from tasteflow.models.hybrid.tilt import tilt_of
from tasteflow.models.registry import rounded
from tasteflow.ranking.shifts import shifts_by_aspect
from tasteflow.ranking.tiles import Scorer, Tile

_WANTED_SHIFT = 0.16
"""The share of a list that doubling one aspect's weight should change. More costs accuracy quickly."""
_FIRST_STRENGTH, _MOST_STRENGTH = 30.0, 120.0
_USERS_TO_SHIFT, _LIST_LENGTH = 150, 10
_USERS_PER_BLOCK = 256
_LEAST_LOG_SCORE = -50.0
_WORTH_CITING = 0.5
"""Of the user's strongest evidence. An item with less, and with more standing than that, is listed for its standing."""


@dataclass(frozen=True)
class HybridSettings(Settings):
    ranker: str = "ease"
    """The entry that says which items go together. It is of the ease family."""
    rater: str = "bayes-mf"
    """The entry that predicts the rating."""
    coefficients: dict[str, float] | None = None
    """How much each signal counts. Unset, they are learnt. One that is left out has its value in the fixed blend."""
    visitor_coefficients: dict[str, float] | None = None
    strength: Annotated[float, Ge(0), Le(1000)] | None = None
    """How much the user's weights are amplified. Unset, it is found from how far they move the lists."""

    SCORING_ONLY: ClassVar[tuple[str, ...]] = ("coefficients", "visitor_coefficients", "strength")
    REPLACED: ClassVar[dict[str, str]] = {"liking": "coefficients"}

    def __post_init__(self) -> None:
        for name in (*(self.coefficients or ()), *(self.visitor_coefficients or ())):
            if name not in FIXED:
                raise unknown("signal", name, FIXED)

    @property
    def unset(self) -> bool:
        return None in (self.coefficients, self.visitor_coefficients, self.strength)

    @property
    def parts(self) -> tuple[str, ...]:
        return self.ranker, self.rater

    def check_parts(self, parts: Sequence[tuple[Family, Settings]]) -> str | None:
        (ranker, _), (rater, settings) = parts
        able = ranker.model is Ease and issubclass(rater.model, Rater) and settings.takes_weights and not rater.textbook
        return None if able else "a ranker of the ease family, and a rater that can use weights"

    def calibrated(self, open_model: Callable[[Self], Any], data: TrainingSet, past: Iterable[Outcome]) -> Self:
        chosen = self
        if self.coefficients is None or self.visitor_coefficients is None:
            returning, visitors = learn_blends(past)
            chosen = replace(
                self,
                coefficients=returning if self.coefficients is None else self.coefficients,
                visitor_coefficients=visitors if self.visitor_coefficients is None else self.visitor_coefficients,
            )
        if self.strength is not None:
            return chosen
        # No rating says what a user prefers, so `strength` is set by how far a preference moves their list.
        users, strength = data.histories.take(sample_by_hash(data.user_hashes, _USERS_TO_SHIFT)), _FIRST_STRENGTH
        for _ in range(2 if len(data.mix) > 2 else 0):
            model = open_model(replace(chosen, strength=strength))
            shift = np.mean(shifts_by_aspect(model.mix, users, data.item_counts, _LIST_LENGTH))
            strength = min(strength * _WANTED_SHIFT / max(float(shift), 1e-3), _MOST_STRENGTH)
        return replace(chosen, strength=rounded(strength))


class Hybrid(Model[HybridSettings]):
    """score(u,i) ∝ exp(Σ coefficient · signal(u,i) + strength · (rating − rating under equal weights))."""

    @cached_property
    def signals(self) -> Signals:
        ease, rater = (self.parts[name] for name in self.settings.parts)
        assert isinstance(ease, Ease) and isinstance(rater, Rater)
        return Signals(self.arrays, ease, rater)

    @property
    def general_reason(self) -> ReasonKind:
        return "trending" if self.signals.timed else "popular-and-liked"

    @property
    def fallback_reason(self) -> ReasonKind:
        return self.general_reason

    def mix(self, target: Target) -> Scorer:
        return _HybridScorer(self.signals, self.settings, target)

    def explain(self, user: Histories, items: Ints, target: Target) -> Floats:
        ease = self.signals.ease
        shares, strongest = ease.explain(user, items, target), ease.head_sums(user, ease.inputs(user)).max()
        least = strongest * np.minimum(_WORTH_CITING, self.arrays["standing"][items])
        return np.where((shares.sum(axis=1) > least)[:, None], shares, 0)


class _HybridScorer:
    def __init__(self, signals: Signals, settings: HybridSettings, target: Target) -> None:
        self._signals, self._target = signals, target
        self._tilt = ((settings.strength or 0) * tilt_of(target)).astype(np.float32)
        self._shortlister = Shortlister(signals, target, self._tilt)
        self._returning, self._visitors = (
            np.array(list((fixed | (chosen or {})).values()), np.float32)
            for fixed, chosen in ((FIXED, settings.coefficients), (FIXED_FOR_VISITORS, settings.visitor_coefficients))
        )

    def tiles(self, users: Histories, floors: Floats) -> Iterator[Tile]:
        for block in even_blocks(len(users), _USERS_PER_BLOCK):
            shortlist, rows = self._shortlister.pick(users.block(block)), np.arange(block.start, block.stop)
            scores = self._blend(shortlist, self._returning)
            yield Tile(rows, shortlist.items, scores)
            # A long or a narrowly filtered list goes on below the shortlist, in the order that picked it.
            least = np.fmin.reduce(scores, axis=1)
            if len(wanting := (floors[rows] < least).nonzero()[0]):
                for tile in self._shortlister.rest(shortlist, wanting, least[wanting]):
                    yield tile._replace(rows=rows[wanting[tile.rows]])

    @cached_property
    def fallback(self) -> Ints:
        """The list for a visitor, to its very end."""
        visitor = Histories.of_visitor(len(self._tilt))
        shortlist, order = self._shortlister.pick(visitor), self._shortlister.fallback.copy()
        best = np.argsort(-self._blend(shortlist, self._visitors)[0], kind="stable")
        order[: len(best)] = order[best]
        return order

    def _blend(self, shortlist: Shortlist, coefficients: Floats) -> Floats:
        """Each candidate's share of the chance of being liked next."""
        values, ratings = self._signals.describe(shortlist.users, shortlist.items, self._target)
        logs = coefficients @ values + ratings @ self._tilt
        logs[~shortlist.filled] = np.nan
        scores = np.exp(np.maximum(logs - np.fmax.reduce(logs, axis=1, keepdims=True), _LEAST_LOG_SCORE))
        shares: Floats = scores / np.maximum(scores.sum(axis=1, keepdims=True, where=shortlist.filled), 1)
        return shares


FAMILY = Family(HybridSettings, Hybrid, f"{__name__}.fit:fit", preference=10, earlier=(revision_1.FAMILY,))
