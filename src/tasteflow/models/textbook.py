"""The widely taught forms, for people who check their own work against them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, ClassVar, Literal, TypeVar

import numpy as np
from annotated_types import Ge, Gt, Le

from tasteflow.arrays import Floats
from tasteflow.histories import Histories
from tasteflow.models.factors import MOST_FACTORS, SgdSettings
from tasteflow.models.followers import Formula
from tasteflow.models.neighbours import NeighbourModel, SimilaritySettings

_Settings = TypeVar("_Settings", bound=SimilaritySettings)


class _WithoutBiases(NeighbourModel[_Settings]):
    def user_biases(self, users: Histories) -> Floats:
        return np.zeros((len(users), users.ratings.shape[1]), np.float32)


class TextbookCosine(_WithoutBiases[SimilaritySettings]):
    """rating(u,i) = Σ s·r / Σ s over every item that u rated; the item's mean if none is similar."""

    @cached_property
    def formula(self) -> Formula:
        zeros = np.zeros_like(self.arrays["item_means"])
        return Formula(zeros, zeros, np.zeros(len(zeros), np.float32), share=1.0)


@dataclass(frozen=True)
class TextbookAdjustedSettings(SimilaritySettings):
    neighbours: Annotated[int, Ge(1)] = 10


class TextbookAdjusted(_WithoutBiases[TextbookAdjustedSettings]):
    """rating(u,i) = mean(i) + Σ s·(r − mean(j)) / Σ s over all of i's neighbours, unrated as r = 0."""

    clips: ClassVar[bool] = False

    @cached_property
    def formula(self) -> Formula:
        # The fit stores the rating of a user who rated nothing; each rating adds s·(r − 0) / Σ s to it.
        base = self.arrays["blank_ratings"]
        return Formula(base, np.full_like(base, self.arrays["zero"][0]), self.arrays["totals"], share=0.0)


@dataclass(frozen=True)
class TextbookSgdSettings(SgdSettings):
    columns: Literal["all", "target"] = "target"
    factors: Annotated[int, Ge(1), Le(MOST_FACTORS)] = 6
    epochs: Annotated[int, Ge(1)] = 150
    rate: Annotated[float, Gt(0)] = 0.02
    l2: Annotated[float, Ge(0)] = 0.01
    prior: Annotated[float, Ge(0)] | None = 0.0
    plain: bool = True
