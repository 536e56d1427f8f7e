"""`item-cooccurrence`: neighbours by how many of the same people have both items. It is for data with events."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, ClassVar

from annotated_types import Ge

from tasteflow.data.feedback import approval
from tasteflow.data.histories import Histories
from tasteflow.data.weights import Target
from tasteflow.kernels.arrays import Floats, Ints, entry_rows
from tasteflow.kernels.graph import Graph
from tasteflow.kernels.lazy import lazy_property
from tasteflow.models.base import Family, Model, ReasonKind, Settings
from tasteflow.ranking.tiles import Scorer, Tile, user_blocks

_USUAL_LINKS = 2_000
"""That one user's items lead to."""


@dataclass(frozen=True)
class CooccurrenceSettings(Settings):
    neighbours: Annotated[int, Ge(1)] = 100
    shrinkage: Annotated[float, Ge(0)] = 10.0
    """A similarity from n users who have both items is multiplied by n / (n + shrinkage)."""

    @property
    def takes_weights(self) -> bool:
        return False


class Cooccurrence(Model[CooccurrenceSettings]):
    """score(u,i) = Σ approval(u,j) · s(j,i) over u's items j, where s is the shrunk cosine of the items' approvals."""

    least_co_raters: ClassVar[int] = 2
    signed: ClassVar[bool] = True

    @property
    def general_reason(self) -> ReasonKind:
        return "often-tried"

    @lazy_property
    def _graph(self) -> Graph:
        return Graph.stored(self.arrays, "neighbours")

    def _inputs(self, users: Histories) -> Floats:
        return approval(users, self.arrays["neutral"][0])

    def mix(self, target: Target) -> Scorer:
        return self

    def tiles(self, users: Histories, floors: Floats) -> Iterator[Tile]:
        for rows, block in user_blocks(users, _USUAL_LINKS):
            starts, items, sums = self._graph.spread(block.starts, block.items, self._inputs(block), floors[rows])
            yield Tile(rows[entry_rows(starts)], items[:, None], sums[:, None])

    def explain(self, user: Histories, items: Ints, target: Target) -> Floats:
        return self._graph.between(user.items, items).T * self._inputs(user)

    def similar(self, item: int) -> Floats:
        return self._graph.row(item)

    def neighbours(self, items: Ints) -> Graph:
        return self._graph.take(items)


_SEARCH: dict[str, list[float]] = {"neighbours": [30, 100, 300], "shrinkage": [0.0, 3.0, 10.0, 50.0]}
FAMILY = Family(
    CooccurrenceSettings, Cooccurrence, f"{__name__}.fit:fit", "pairs", _SEARCH,
    preference=65, answers_similar=2, needs_events=True,
)  # fmt: skip
