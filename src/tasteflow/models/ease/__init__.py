"""`ease`: item-item ridge regression on who liked what. It ranks, and predicts no rating.

The regression is exact among the most rated items, the head. Every other pair of items gets the
regression's first-order term, for each item's strongest links only, so memory grows in step with
the catalogue and any item can be recommended.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
from annotated_types import Ge, Gt, Le

from tasteflow.data.feedback import approval
from tasteflow.data.histories import Histories, Pairs
from tasteflow.data.weights import Target
from tasteflow.kernels.arrays import Floats, Ints
from tasteflow.kernels.graph import Graph
from tasteflow.kernels.lazy import lazy_property
from tasteflow.models.base import LEAST_CO_RATERS, Family, Ladder, Model, Range, ReasonKind, Settings
from tasteflow.models.ease.kernels import head_sums, sums_among
from tasteflow.ranking.tiles import Scorer, Tile, only_positive, user_blocks


@dataclass(frozen=True)
class EaseSettings(Settings):
    l2: Annotated[float, Gt(0)] | None = None
    """The ridge penalty. Each item's own count is added to it."""
    head: Annotated[int, Ge(1)] = 2000
    """How many of the most rated items get the exact regression."""
    neighbours: Annotated[int, Ge(1)] = 100
    """Links kept from each item, for pairs that are not both in the head."""
    tail: Annotated[float, Ge(0)] | None = None
    """The weight of those links."""
    heavy_users: Annotated[float, Ge(0), Le(2)] = 0.5
    """In the fit, a user with n ratings has the weight 1 / n ** heavy_users."""
    discount: Annotated[float, Ge(0), Le(3)] | None = None
    """The score of an item with n ratings is divided by n ** discount."""

    SCORING_ONLY: ClassVar[tuple[str, ...]] = ("tail",)
    ADAPTED: ClassVar[dict[str, Ladder]] = {
        "l2": Ladder(1.3, 3, growth=0.5),
        "discount": Ladder(0.1, 3),
        "tail": Ladder(0.3, 3),
    }

    @property
    def takes_weights(self) -> bool:
        return False


class Ease(Model[EaseSettings]):
    """score(u,i) = Σ approval(r_uj) · weight(j → i) over the items j that u rated. Only a positive score is evidence.

    A disliked item only ever pushes down: it is no reason to list what its fans avoid.
    """

    least_co_raters: ClassVar[int] = LEAST_CO_RATERS
    signed: ClassVar[bool] = True

    @property
    def general_reason(self) -> ReasonKind:
        return "often-tried"

    @property
    def head(self) -> Ints:
        return self.arrays["head"]

    @lazy_property
    def _to_head(self) -> Graph:
        """Its targets are places in the head."""
        return Graph.stored(self.arrays, "to_head")

    @lazy_property
    def _to_tail(self) -> Graph:
        return Graph.stored(self.arrays, "to_tail")

    def inputs(self, users: Histories) -> Floats:
        return approval(users, self.arrays["neutral"][0])

    def head_sums(self, users: Histories, inputs: Floats) -> Floats:
        """Users × the head."""
        arrays, tail = self.arrays, np.float32(self.settings.tail)
        return head_sums(users.starts, users.items, inputs, arrays["places"], arrays["weights"], *self._to_head, tail)

    def head_scores(self, users: Histories) -> Floats:
        return only_positive(self.head_sums(users, self.inputs(users)))

    def tail_sums(self, users: Histories, inputs: Floats, least: Floats) -> tuple[Pairs, Floats]:
        """The items outside the head that score at least each user's `least`."""
        weighted = np.float32(self.settings.tail) * inputs
        starts, items, sums = self._to_tail.spread(users.starts, users.items, weighted, least)
        return Pairs(starts, items), sums

    def sums_among(self, sources: Pairs, inputs: Floats, targets: Ints) -> Floats:
        """Σ input · weight for each row's own `targets`, with a layer for each column of `inputs`.

        A last layer has Σ input · weight² for the first column, over the positive weights.
        """
        arrays = self.arrays
        return sums_among(
            sources.starts, sources.items, inputs, targets, arrays["places"], arrays["weights"],
            *self._to_head, *self._to_tail, np.float32(self.settings.tail),
        )  # fmt: skip

    def mix(self, target: Target) -> Scorer:
        return self

    def tiles(self, users: Histories, floors: Floats) -> Iterator[Tile]:
        for rows, block in user_blocks(users, len(self.head)):
            yield Tile(rows, self.head[None], self.head_scores(block))
            pairs, scores = self.tail_sums(block, self.inputs(block), floors[rows])
            yield Tile(rows[pairs.rows], pairs.items[:, None], scores[:, None])

    def explain(self, user: Histories, items: Ints, target: Target) -> Floats:
        weights, inputs = self._weights(user.items, items).T, self.inputs(user)
        return np.where(inputs < 0, np.maximum(weights, 0), weights) * inputs

    def similar(self, item: int) -> Floats:
        weights = self._weights(np.array([item]), np.arange(self.n_items))[0]
        return np.where(weights > 0, weights, np.nan)

    def _weights(self, sources: Ints, targets: Ints) -> Floats:
        places, size = self.arrays["places"], len(self.head)
        rows, columns = places[sources][:, None], places[targets]
        links = self._to_head.between(sources, columns) + self._to_tail.between(sources, targets)
        exact = self.arrays["weights"][rows % size, columns % size]
        return np.where((rows < size) & (columns < size), exact, np.float32(self.settings.tail) * links)


class UnsignedEase(Ease):
    """Revision 1, in which every rating counts alike."""

    least_co_raters: ClassVar[int] = 0
    signed: ClassVar[bool] = False

    def inputs(self, users: Histories) -> Floats:
        return np.ones(len(users.items), np.float32)


_SEARCH = {
    "l2": Range(3, 30_000),
    "tail": Range(0.03, 3),
    "discount": Range(0.01, 0.5),
    "heavy_users": Range(0, 1, 0.25),
}
_EARLIER = (Family(EaseSettings, UnsignedEase, fit=""),)
FAMILY = Family(EaseSettings, Ease, f"{__name__}.fit:fit", "pairs", _SEARCH, preference=20, earlier=_EARLIER)
