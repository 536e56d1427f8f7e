"""`item-cosine`: neighbours by the cosine of two items' ratings over their co-raters; and its textbook form."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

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
class CosineSettings(NeighbourSettings):
    ADAPTED: ClassVar[dict[str, Ladder]] = {"damping": Ladder(30, 3)}


class TextbookCosine(WithoutBiases[SimilaritySettings]):
    """rating(u,i) = Σ s·r / Σ s over every item that u rated; the item's mean if none is similar."""

    @lazy_property
    def formula(self) -> Formula:
        zeros = np.zeros_like(self.arrays["item_means"])
        return Formula(zeros, zeros, np.zeros(len(zeros), np.float32), share=1.0)


_FIT, _SEARCH = f"{__name__}.fit:fit", {**SEARCH, "damping": Range(0.5, 300)}
_FIRST = Family(CosineSettings, NeighboursByRating, _FIT, "pairs", _SEARCH, preference=60)
FAMILY = replace(_FIRST, model=Neighbours, earlier=(_FIRST,))
TEXTBOOK = Family(SimilaritySettings, TextbookCosine, f"{_FIT}_textbook", "pairs", preference=110, textbook=True)
