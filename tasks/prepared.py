"""References to the prepared data, as the fits and the evaluation take them."""

from dataclasses import dataclass, replace

from tasteflow.tasks.fit.data import FitData

from tasteflow.arrays import Floats
from tasteflow.evaluation import Exam
from tasteflow.histories import Histories
from tasteflow.metrics import HeldOut
from tasteflow.models.base import mixed
from tasteflow.scale import Scale
from tasteflow.store.artifacts import Artifact
from tasteflow.weights import Target

VALIDATION_USERS = 5_000
"""Enough to choose by. More would only slow every run."""


@dataclass(frozen=True)
class Side:
    """One side of the split. It holds nothing of the other sides, so their changes leave its keys alone."""

    ratings: Artifact
    weighted: Artifact | None
    target: Target
    hashes: Artifact
    scales: list[Scale]
    n_items: int

    def histories(self) -> Histories:
        return Histories.stored(self.ratings.open().arrays())

    def target_ratings(self) -> Floats:
        if self.weighted is None:
            return mixed(self.histories().ratings, self.target)
        return self.weighted.open().array("target")

    def exam(self, unseen: "Side", n: int, most_users: int | None = None) -> Exam:
        """For a model that was fitted on this side."""
        held = HeldOut.of(unseen.histories(), unseen.target_ratings())
        exam = Exam.of(self.histories(), held, self.n_items, self.target, self.scales, n)
        return exam.sample(most_users, self.hashes.open().array("users")) if most_users else exam

    def fit_data(self, seed: int) -> FitData:
        hashes = self.hashes.open().arrays()
        return FitData(
            self.histories(),
            self.target_ratings(),
            self.target.mix,
            self.scales[0],
            hashes["users"],
            hashes["items"],
            seed,
        )

    def unweighted(self) -> "Side":
        """For a fit that answers any weights, and so is the same under all of them."""
        overall = Target.of(None, "half", [""] * (len(self.scales) - 1))
        return replace(self, weighted=None, target=overall)


@dataclass(frozen=True)
class Prepared:
    rows: Artifact
    sides: Artifact
    weighted: Artifact
    target: Target

    @property
    def scales(self) -> list[Scale]:
        return [Scale(**scale) for scale in self.rows.facts["scales"]]

    @property
    def columns(self) -> list[str]:
        return ["overall", *self.rows.facts["aspects"]]

    def side(self, name: str) -> Side:
        ratings, weighted, hashes = self.sides.part(name), self.weighted.part(name), self.rows.part("hashes")
        return Side(ratings, weighted, self.target, hashes, self.scales, self.rows.facts["items"])
