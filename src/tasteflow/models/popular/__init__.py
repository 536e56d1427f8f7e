"""`popular`: the most rated items. Where ratings have no times, it is the baseline that lists have to beat."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from tasteflow.data.training import TrainingSet
from tasteflow.data.weights import Target
from tasteflow.kernels.arrays import Arrays
from tasteflow.models.base import Executor, Family, Model, ReasonKind, Settings
from tasteflow.models.shared.linear import offset_scorer
from tasteflow.ranking.tiles import Scorer


@dataclass(frozen=True)
class PopularSettings(Settings):
    @property
    def takes_weights(self) -> bool:
        return False


class Popular(Model[PopularSettings]):
    """score(i) = the number of ratings of i."""

    personal: ClassVar[bool] = False

    @property
    def general_reason(self) -> ReasonKind:
        return "most-rated"

    def mix(self, target: Target) -> Scorer:
        counts = self.arrays["counts"].astype(np.float32)
        return offset_scorer(counts, lambda users: np.zeros(len(users), np.float32))


def fit(data: TrainingSet, settings: PopularSettings, executor: Executor) -> Arrays:
    return {"counts": data.item_counts}


FAMILY = Family(PopularSettings, Popular, f"{__name__}:fit", preference=80, baseline=True)
