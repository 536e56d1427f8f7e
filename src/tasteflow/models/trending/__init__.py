"""`trending`: the items most liked lately. Where ratings have times, it is the baseline that lists have to beat."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
from annotated_types import Gt

from tasteflow.data.times import DAY, HALF_LIFE, trend
from tasteflow.data.training import TrainingSet
from tasteflow.data.weights import Target
from tasteflow.kernels.arrays import Arrays
from tasteflow.models.base import Executor, Family, Model, ReasonKind, Settings
from tasteflow.models.shared.linear import offset_scorer
from tasteflow.ranking.tiles import Scorer


@dataclass(frozen=True)
class TrendingSettings(Settings):
    half_life_days: Annotated[float, Gt(0)] | None = None
    """A rating this old counts half. Unset, it is 3 days for each week of the split's period."""

    @property
    def takes_weights(self) -> bool:
        return False


class Trending(Model[TrendingSettings]):
    """score(i) = i's share of Σ 2^(−age / half-life), over the liked ratings of accounts with some history."""

    personal: ClassVar[bool] = False

    @property
    def general_reason(self) -> ReasonKind:
        return "trending"

    def mix(self, target: Target) -> Scorer:
        return offset_scorer(self.arrays["shares"], lambda users: np.zeros(len(users), np.float32))


def fit(data: TrainingSet, settings: TrendingSettings, executor: Executor) -> Arrays:
    assert data.period
    half_life = settings.half_life_days * DAY / data.period if settings.half_life_days else HALF_LIFE
    return {"shares": trend(data.histories, data.n_items, data.period, half_life)}


FAMILY = Family(TrendingSettings, Trending, f"{__name__}:fit", preference=75, needs_times=True, baseline=True)
