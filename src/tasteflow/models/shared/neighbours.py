"""Item-item models: a user's ratings of an item's nearest neighbours, weighted by similarity."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
from annotated_types import Ge, Gt

from tasteflow.data.histories import Histories, Pairs
from tasteflow.data.weights import Target, mixed
from tasteflow.kernels.arrays import Floats, Ints
from tasteflow.kernels.graph import Graph
from tasteflow.kernels.jit import kernel
from tasteflow.kernels.lazy import lazy_property
from tasteflow.models.base import LEAST_CO_RATERS, Rater, ReasonKind, Settings
from tasteflow.models.bias import user_biases
from tasteflow.models.shared.reverse_neighbours import EvidenceScorer, Formula, NeighbourScorer, ReverseNeighbours
from tasteflow.ranking.tiles import Scorer

SEARCH: dict[str, list[float]] = {"neighbours": [30, 100, 300, 600], "shrinkage": [5.0, 15.0, 50.0, 150.0]}
"""Each new value refits, so few are tried."""


@dataclass(frozen=True)
class SimilaritySettings(Settings):
    @property
    def fits_target(self) -> bool:
        return True


@dataclass(frozen=True)
class NeighbourSettings(SimilaritySettings):
    neighbours: Annotated[int, Ge(1)] = 300
    shrinkage: Annotated[float, Ge(0)] = 50.0
    """A similarity from n co-raters is multiplied by n / (n + shrinkage)."""
    damping: Annotated[float, Gt(0)] | None = None
    """Similarity's worth of pull towards the baseline."""

    SCORING_ONLY: ClassVar[tuple[str, ...]] = ("damping",)


class NeighbourModel[Chosen: SimilaritySettings](Rater[Chosen]):
    """The neighbours stay those of the trained weights; other weights re-weight the user's ratings."""

    @property
    def formula(self) -> Formula:
        raise NotImplementedError

    def user_biases(self, users: Histories) -> Floats:
        return user_biases(users, self.arrays)

    @lazy_property
    def graph(self) -> Graph:
        return Graph.stored(self.arrays, "neighbours")

    @lazy_property
    def _reverse(self) -> ReverseNeighbours:
        return ReverseNeighbours(self.graph, self.formula)

    def _user_side(self, users: Histories) -> tuple[Floats, Floats]:
        """The users' biases, and what each rating differs by from the centre and those."""
        biases, centres = self.user_biases(users), self.formula.centre.take(users.items, axis=0)
        return biases, users.ratings - centres - biases.repeat(users.lengths, axis=0)

    def predict(self, users: Histories, pairs: Pairs) -> Floats:
        formula, (biases, residuals) = self.formula, self._user_side(users)
        sums, mass = _pair_sums(*self.graph, users.starts, users.items, residuals, pairs.starts, pairs.items)
        divisor = (formula.damping[pairs.items] + np.float32(formula.share) * mass)[:, None]
        with np.errstate(divide="ignore", invalid="ignore"):
            ratings = formula.base[pairs.items] + biases[pairs.rows] + sums / divisor
        return np.where(divisor != 0, ratings, self.arrays["item_means"][pairs.items])

    def mix(self, target: Target) -> Scorer:
        return NeighbourScorer(self._reverse, target, self._user_side)

    def explain(self, user: Histories, items: Ints, target: Target) -> Floats:
        links, formula = self.graph.between(items, user.items), self.formula
        divisor = formula.damping[items] + formula.share * links.sum(axis=1)
        pulls = links * mixed(self._user_side(user)[1], target)
        shares: Floats = pulls / np.where(divisor == 0, 1, divisor)[:, None]
        return shares

    def similar(self, item: int) -> Floats:
        return self.graph.row(item)

    def neighbours(self, items: Ints) -> Graph:
        return self.graph.take(items)


class NeighboursByRating(NeighbourModel[NeighbourSettings]):
    """rating(u,i) = b(u,i) + Σ s·(r − b(u,j)) / (damping + Σ s), over the neighbours j that u rated.

    Revision 1 of the neighbour families lists by this too, which gives everybody nearly the same list.
    """

    @lazy_property
    def formula(self) -> Formula:
        means = self.arrays["item_means"]
        return Formula(means, means, np.full(len(means), self.settings.damping, np.float32), share=1.0)


class Neighbours(NeighboursByRating):
    """It lists by evidence: score(u,i) = Σ s·(r − a middling rating), over the neighbours j that u rated."""

    scores_are_ratings: ClassVar[bool] = False
    least_co_raters: ClassVar[int] = LEAST_CO_RATERS

    @property
    def general_reason(self) -> ReasonKind:
        return "often-tried"

    def rating_scorer(self, target: Target) -> Scorer:
        return super().mix(target)

    @lazy_property
    def _by_evidence(self) -> ReverseNeighbours:
        """With no base, the buckets are in order of their items' greatest similarity."""
        zeros = np.zeros_like(self.arrays["item_means"])
        return ReverseNeighbours(self.graph, Formula(zeros, zeros, zeros[:, 0], share=0.0))

    def mix(self, target: Target) -> Scorer:
        return EvidenceScorer(self._by_evidence, target, self.arrays["middling"][0])

    def explain(self, user: Histories, items: Ints, target: Target) -> Floats:
        shares: Floats = self.graph.between(items, user.items) * (
            mixed(user.ratings, target) - self.arrays["middling"][0]
        )
        return shares


class WithoutBiases[Chosen: SimilaritySettings](NeighbourModel[Chosen]):
    def user_biases(self, users: Histories) -> Floats:
        return np.zeros((len(users), users.ratings.shape[1]), np.float32)


@kernel
def _pair_sums(
    starts: Ints,
    neighbours: Ints,
    similarities: Floats,
    user_starts: Ints,
    rated: Ints,
    residuals: Floats,
    pair_starts: Ints,
    wanted: Ints,
) -> tuple[Floats, Floats]:
    """Σ s·residual for each column, and Σ s, over the neighbours that each pair's user rated."""
    n_items = len(starts) - 1
    sums = np.zeros((len(wanted), residuals.shape[1]), np.float32)
    mass = np.zeros(len(wanted), np.float32)
    place_of = np.zeros(n_items, np.uint32)  # one more than the item's place in `rated`; 0 if unrated
    for user in range(len(user_starts) - 1):
        for at in range(user_starts[user], user_starts[user + 1]):
            place_of[rated[at]] = at + 1
        for pair in range(pair_starts[user], pair_starts[user + 1]):
            item = wanted[pair]
            if item == n_items:
                continue
            near, weights = neighbours[starts[item] : starts[item + 1]], similarities[starts[item] :]
            for j in range(len(near)):
                place = place_of[near[j]]
                if place > 0:
                    mass[pair] += weights[j]
                    for column in range(residuals.shape[1]):
                        sums[pair, column] += weights[j] * residuals[place - 1, column]
        for at in range(user_starts[user], user_starts[user + 1]):
            place_of[rated[at]] = 0
    return sums, mass
