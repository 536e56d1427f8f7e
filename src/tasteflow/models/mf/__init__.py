"""`mf`: biased matrix factorisation, fitted by stochastic gradient descent; and `mf-textbook`, as it is taught."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated, ClassVar, Literal

from annotated_types import Ge, Gt, Le

from tasteflow.models.base import Family, Ladder, Range
from tasteflow.models.shared.factors import Factors, FactorSettings

MOST_FACTORS = 512


@dataclass(frozen=True)
class SgdSettings(FactorSettings):
    factors: Annotated[int, Ge(1), Le(MOST_FACTORS)] = 32
    epochs: Annotated[int, Ge(1)] = 20
    rate: Annotated[float, Gt(0)] = 0.06
    l2: Annotated[float, Ge(0)] = 0.06
    prior: Annotated[float, Ge(0)] | None = None
    """A vector learnt from n ratings is penalised by l2 + prior / n at each step."""
    plain: bool = False
    """Keep the rate constant, and work in the ratings' unit rather than the noise's."""

    ADAPTED: ClassVar[dict[str, Ladder]] = {"prior": Ladder(10, 2)}


@dataclass(frozen=True)
class TextbookSgdSettings(SgdSettings):
    columns: Literal["all", "target"] = "target"
    factors: Annotated[int, Ge(1), Le(MOST_FACTORS)] = 6
    epochs: Annotated[int, Ge(1)] = 150
    rate: Annotated[float, Gt(0)] = 0.02
    l2: Annotated[float, Ge(0)] = 0.01
    prior: Annotated[float, Ge(0)] | None = 0.0
    plain: bool = True


# Each new number of factors compiles a kernel, so few are tried.
_SEARCH: dict[str, Range | list[int]] = {
    "factors": [16, 32, 64],
    "rate": Range(0.01, 0.12),
    "l2": Range(0.02, 0.3),
    "prior": Range(0.5, 40),
}
_EITHER = partial(Family, model=Factors, fit=f"{__name__}.fit:fit", shape="factorise", seeded=True, holds_ratings=True)
FAMILY = _EITHER(SgdSettings, search_space=_SEARCH, preference=50)
TEXTBOOK = _EITHER(TextbookSgdSettings, preference=130, textbook=True)
