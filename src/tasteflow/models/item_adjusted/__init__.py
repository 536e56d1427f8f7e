"""`item-adjusted`: neighbours by the cosine of ratings less their user's mean; and its textbook form."""

from dataclasses import dataclass, replace
from typing import Annotated, ClassVar

import numpy as np
from annotated_types import Ge

from tasteflow.kernels.lazy import lazy_property
from tasteflow.models.base import Family, Ladder, Range
from tasteflow.models.shared.neighbours import (
    SEARCH,
    Neighbours,
    NeighboursByRating,
    NeighbourSettings,
    SimilaritySettings,
    WithoutBiases,
)
from tasteflow.models.shared.reverse_neighbours import Formula


@dataclass(frozen=True)
class AdjustedSettings(NeighbourSettings):
    ADAPTED: ClassVar[dict[str, Ladder]] = {"damping": Ladder(0.5, 2)}


@dataclass(frozen=True)
class TextbookAdjustedSettings(SimilaritySettings):
    neighbours: Annotated[int, Ge(1)] = 10


class TextbookAdjusted(WithoutBiases[TextbookAdjustedSettings]):
    """rating(u,i) = mean(i) + Σ s·(r − mean(j)) / Σ s over all of i's neighbours, unrated as r = 0."""

    clips: ClassVar[bool] = False

    @lazy_property
    def formula(self) -> Formula:
        # The fit stores the rating of a user who rated nothing; each rating adds s·(r − 0) / Σ s to it.
        base = self.arrays["blank_ratings"]
        return Formula(base, np.full_like(base, self.arrays["zero"][0]), self.arrays["totals"], share=0.0)


_FIT, _SEARCH = f"{__name__}.fit:fit", {**SEARCH, "damping": Range(0.02, 10)}
# Its similarities rest on co-raters. Those of factors are high between any two items that few have rated.
_FIRST = Family(AdjustedSettings, NeighboursByRating, _FIT, "pairs", _SEARCH, preference=40, answers_similar=1)
FAMILY = replace(_FIRST, model=Neighbours, earlier=(_FIRST,))
TEXTBOOK = Family(
    TextbookAdjustedSettings, TextbookAdjusted, f"{_FIT}_textbook", "pairs", preference=120, textbook=True
)
