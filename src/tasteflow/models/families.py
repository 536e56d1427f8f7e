"""The one table of model families."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

from numpy.typing import NDArray

from tasteflow.models import baselines, ease, factors, hybrid, neighbours, textbook
from tasteflow.models.base import Model, Rater, Settings


@dataclass(frozen=True)
class Family:
    settings: type[Settings]
    model: type[Model[Any]]
    fit: str
    """`module:function` under tasks/fit."""
    seeded: bool = False
    """Whether the seed decides anything in its fit."""
    textbook: bool = False
    """Trained only when named, and a champion only when nothing else was trained."""


# Where the data is too small to tell models apart, the earlier one is preferred.
FAMILIES = {
    "hybrid": Family(hybrid.HybridSettings, hybrid.Hybrid, "hybrid:fit"),
    "ease": Family(ease.EaseSettings, ease.Ease, "ease:fit"),
    "bayes-mf": Family(factors.BayesSettings, factors.Factors, "bayes:fit", seeded=True),
    "item-adjusted": Family(neighbours.AdjustedSettings, neighbours.Neighbours, "neighbours:fit_adjusted"),
    "mf": Family(factors.SgdSettings, factors.Factors, "sgd:fit", seeded=True),
    "item-cosine": Family(neighbours.CosineSettings, neighbours.Neighbours, "neighbours:fit_cosine"),
    "bias": Family(baselines.BiasSettings, baselines.Bias, "baselines:fit_bias"),
    "popular": Family(baselines.PopularSettings, baselines.Popular, "baselines:fit_popular"),
    "item-cosine-textbook": Family(
        neighbours.SimilaritySettings, textbook.TextbookCosine, "textbook:fit_cosine", textbook=True
    ),
    "item-adjusted-textbook": Family(
        textbook.TextbookAdjustedSettings, textbook.TextbookAdjusted, "textbook:fit_adjusted", textbook=True
    ),
    "mf-textbook": Family(textbook.TextbookSgdSettings, factors.Factors, "sgd:fit", seeded=True, textbook=True),
}


@dataclass(frozen=True)
class Entry:
    """A family with its settings, as a config names it."""

    family: str
    settings: Settings

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Entry":
        return cls(stored["family"], FAMILIES[stored["family"]].settings(**stored["settings"]))

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @property
    def kind(self) -> Family:
        return FAMILIES[self.family]

    @property
    def rates(self) -> bool:
        return issubclass(self.kind.model, Rater)

    def changed(self, **settings: Any) -> "Entry":
        return Entry(self.family, replace(self.settings, **settings))

    def started(self, n_ratings: int) -> "Entry":
        """With each unset setting at the start of its ladder."""
        starts = {
            name: float(f"{ladder.start * max(n_ratings, 1) ** ladder.growth:.2g}")
            for name, ladder in self.settings.ADAPTED.items()
            if getattr(self.settings, name) is None
        }
        return self.changed(**starts)

    def for_fit(self) -> "Entry":
        """Less what only scoring uses, so that entries which differ in just that share a fit."""
        return self.changed(**dict.fromkeys(self.settings.SCORING_ONLY))

    def open(
        self, arrays: Mapping[str, NDArray[Any]], n_items: int, parts: Mapping[str, Model[Any]] | None = None
    ) -> Model[Any]:
        return self.kind.model(arrays, self.settings, n_items, parts)
