"""The settings of `hybrid`, and how those left unset are found."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from annotated_types import Ge, Le

from tasteflow.data.training import TrainingSet, sample_by_hash
from tasteflow.errors import unknown
from tasteflow.models.base import Family, Outcome, Rater, Settings
from tasteflow.models.ease import Ease
from tasteflow.models.hybrid.blend import BLENDS, learn_blends
from tasteflow.models.registry import rounded
from tasteflow.ranking.shifts import shifts_by_aspect

_WANTED_SHIFT = 0.16
"""The share of a list that doubling one aspect's weight should change. More costs accuracy quickly."""
_FIRST_STRENGTH, _MOST_STRENGTH = 30.0, 120.0
_USERS_TO_SHIFT, _LIST_LENGTH = 150, 10


@dataclass(frozen=True)
class HybridSettings(Settings):
    ranker: str = "ease"
    """The entry that says which items go together. It is of the ease family."""
    rater: str | None = "bayes-mf"
    """The entry that predicts the rating. Events alone have none."""
    coefficients: dict[str, float] | None = None
    """How much each signal counts. Unset, they are learnt. One that is left out has its value in the fixed blend."""
    visitor_coefficients: dict[str, float] | None = None
    repeat_coefficients: dict[str, float] | None = None
    new_share: Annotated[float, Ge(0), Le(0.1)] = 0.01
    """The most of the top ten places that go to introducing items with no ratings."""
    strength: Annotated[float, Ge(0), Le(1000)] | None = None
    """How much the user's weights are amplified. Unset, it is found from how far they move the lists."""

    SCORING_ONLY: ClassVar[tuple[str, ...]] = (*BLENDS, "strength")
    REPLACED: ClassVar[dict[str, str]] = {"liking": "coefficients"}

    def __post_init__(self) -> None:
        for blend, fixed in BLENDS.items():
            for name in getattr(self, blend) or ():
                if name not in fixed:
                    raise unknown("signal", name, fixed)

    @property
    def unset(self) -> bool:
        return any(getattr(self, name) is None for name in self.SCORING_ONLY)

    @property
    def parts(self) -> tuple[str, ...]:
        return (self.ranker,) if self.rater is None else (self.ranker, self.rater)

    def without_ratings(self) -> Self:
        return replace(self, rater=None)

    def check_parts(self, parts: Sequence[tuple[Family, Settings]]) -> str | None:
        (ranker, _), *raters = parts
        able = all(issubclass(kind.model, Rater) and its.takes_weights and not kind.textbook for kind, its in raters)
        return (
            None if able and ranker.model is Ease else "a ranker of the ease family, and a rater that can use weights"
        )

    def calibrated(self, open_model: Callable[[Self], Any], data: TrainingSet, past: Iterable[Outcome]) -> Self:
        given = {blend: values for blend in BLENDS if (values := getattr(self, blend)) is not None}
        blends: dict[str, Any] = learn_blends(past, given)
        chosen = replace(self, **blends)
        if self.strength is not None:
            return chosen
        # No rating says what a user prefers, so `strength` is set by how far a preference moves their list.
        users, strength = data.histories.take(sample_by_hash(data.user_hashes, _USERS_TO_SHIFT)), _FIRST_STRENGTH
        for _ in range(2 if len(data.mix) > 2 else 0):
            model = open_model(replace(chosen, strength=strength))
            shift = np.mean(shifts_by_aspect(model.mix, users, data.item_counts, _LIST_LENGTH))
            strength = min(strength * _WANTED_SHIFT / max(float(shift), 1e-3), _MOST_STRENGTH)
        return replace(chosen, strength=rounded(strength))
