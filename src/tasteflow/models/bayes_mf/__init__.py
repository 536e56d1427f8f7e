"""`bayes-mf`: the factor model, fitted by Gibbs sampling. It learns its own penalties."""

from dataclasses import dataclass, replace
from typing import Annotated, ClassVar, Self

from annotated_types import Ge, Le

from tasteflow.models.base import Family, Ladder
from tasteflow.models.shared.factors import Factors, FactorSettings


@dataclass(frozen=True)
class BayesSettings(FactorSettings):
    factors: Annotated[int, Ge(1), Le(63)] = 15
    """An upper limit, as unneeded ones fade away. With the bias, it is rounded up to a multiple of 4."""
    sweeps: Annotated[int, Ge(1)] = 80
    """The first fifth are discarded, and the rest averaged."""
    damping: Annotated[float, Ge(0)] | None = None
    """Ratings' worth of pull towards plain biases. On a few thousand ratings, factors are mostly noise."""

    ADAPTED: ClassVar[dict[str, Ladder]] = {"damping": Ladder(10_000, 5)}

    def for_trial(self) -> Self:
        """Half the sweeps add a few tenths of a percent to the RMSE."""
        return replace(self, sweeps=(self.sweeps + 1) // 2)


FAMILY = Family(BayesSettings, Factors, f"{__name__}.fit:fit", "factorise", preference=30, seeded=True)
