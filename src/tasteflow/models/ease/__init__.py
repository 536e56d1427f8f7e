"""`ease`: item-item ridge regression on who rated what. It ranks, and predicts no rating.

The regression is exact among the most rated items, the head. Every other pair of items gets the
regression's first-order term, for each item's strongest links only, so memory grows in step with
the catalogue and any item can be recommended.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, ClassVar

import numpy as np
from annotated_types import Ge, Gt, Le

from tasteflow.data.histories import Histories, Pairs
from tasteflow.data.weights import Target
from tasteflow.kernels.arrays import Floats, Ints
from tasteflow.kernels.graph import Graph
from tasteflow.kernels.jit import kernel
from tasteflow.models.base import Family, Ladder, Model, Range, Settings
from tasteflow.ranking.tiles import Scorer, Tile, user_blocks


@dataclass(frozen=True)
class EaseSettings(Settings):
    l2: Annotated[float, Gt(0)] | None = None
    """The ridge penalty. Each item's own count is added to it."""
    head: Annotated[int, Ge(1)] = 2500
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
    """score(u,i) = Σ weight(j → i) over the items j that u rated. Only a positive score is evidence."""

    general_reason: ClassVar[str] = "often tried by others"

    @property
    def head(self) -> Ints:
        return self.arrays["head"]

    @cached_property
    def _to_head(self) -> Graph:
        """Its targets are places in the head."""
        return Graph.stored(self.arrays, "to_head")

    @cached_property
    def _to_tail(self) -> Graph:
        return Graph.stored(self.arrays, "to_tail")

    def head_scores(self, users: Histories) -> Floats:
        arrays, tail = self.arrays, np.float32(self.settings.tail)
        return _head_scores(users.starts, users.items, arrays["places"], arrays["weights"], *self._to_head, tail)

    def tail_scores(self, users: Histories, least: Floats) -> tuple[Pairs, Floats]:
        """The items outside the head that score at least each user's `least`."""
        tail = np.float32(self.settings.tail)
        starts, items, scores = _tail_scores(users.starts, users.items, *self._to_tail, tail, least)
        return Pairs(starts, items), scores

    def mix(self, target: Target) -> Scorer:
        return self

    def tiles(self, users: Histories, floors: Floats) -> Iterator[Tile]:
        for rows, block in user_blocks(users, len(self.head)):
            yield Tile(rows, self.head[None], self.head_scores(block))
            pairs, scores = self.tail_scores(block, floors[rows])
            yield Tile(rows[pairs.rows], pairs.items[:, None], scores[:, None])

    def explain(self, user: Histories, items: Ints, target: Target) -> Floats:
        return self._weights(user.items, items).T

    def similar(self, item: int) -> Floats:
        weights = self._weights(np.array([item]), np.arange(self.n_items))[0]
        return np.where(weights > 0, weights, np.nan)

    def _weights(self, sources: Ints, targets: Ints) -> Floats:
        places, size = self.arrays["places"], len(self.head)
        rows, columns = places[sources][:, None], places[targets]
        links = self._to_head.between(sources, columns) + self._to_tail.between(sources, targets)
        exact = self.arrays["weights"][rows % size, columns % size]
        return np.where((rows < size) & (columns < size), exact, np.float32(self.settings.tail) * links)


_SEARCH = {
    "l2": Range(3, 30_000),
    "tail": Range(0.03, 3),
    "discount": Range(0.01, 0.5),
    "heavy_users": Range(0, 1, 0.25),
}
FAMILY = Family(EaseSettings, Ease, f"{__name__}.fit:fit", "pairs", _SEARCH, preference=20)


@kernel
def _head_scores(
    starts: Ints,
    rated: Ints,
    places: Ints,
    weights: Floats,
    link_starts: Ints,
    link_places: Ints,
    links: Floats,
    tail: np.float32,
) -> Floats:
    """An item outside the head has the place len(weights)."""
    scores = np.zeros((len(starts) - 1, len(weights)), np.float32)
    for user in range(len(scores)):
        row = scores[user]
        for item in rated[starts[user] : starts[user + 1]]:
            if places[item] < len(weights):
                own = weights[places[item]]
                for place in range(len(row)):
                    row[place] += own[place]
            else:
                near, strengths = link_places[link_starts[item] : link_starts[item + 1]], links[link_starts[item] :]
                for j in range(len(near)):
                    row[near[j]] += tail * strengths[j]
        for place in range(len(row)):
            row[place] = row[place] if row[place] > 0 else np.float32(np.nan)
    return scores


@kernel
def _tail_scores(
    starts: Ints, rated: Ints, link_starts: Ints, link_items: Ints, links: Floats, tail: np.float32, least: Floats
) -> tuple[Ints, Ints, Floats]:
    most = 0
    for item in rated:
        most += link_starts[item + 1] - link_starts[item]
    found_starts = np.zeros(len(starts), np.int64)
    items, scores = np.empty(most, np.uint32), np.empty(most, np.float32)
    sums, count = np.zeros(len(link_starts) - 1, np.float32), 0
    for user in range(len(starts) - 1):
        history = rated[starts[user] : starts[user + 1]]
        for item in history:
            near, strengths = link_items[link_starts[item] : link_starts[item + 1]], links[link_starts[item] :]
            for j in range(len(near)):
                sums[near[j]] += tail * strengths[j]
        for item in history:
            for other in link_items[link_starts[item] : link_starts[item + 1]]:
                items[count], scores[count] = other, sums[other]
                count += (sums[other] >= least[user]) & (sums[other] > 0)
                sums[other] = 0
        found_starts[user + 1] = count
    return found_starts, items[:count], scores[:count]
