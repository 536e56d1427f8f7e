"""What stages pass to one another: references to artifacts, never arrays."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from tasteflow.data.features import ItemFeatures
from tasteflow.data.histories import Histories
from tasteflow.data.scale import Scale
from tasteflow.data.training import TrainingSet, sample_by_hash
from tasteflow.data.weights import Target, mixed
from tasteflow.evaluation.evaluator import EvaluationSet
from tasteflow.evaluation.metrics import HeldOut
from tasteflow.kernels.arrays import Floats, Ints
from tasteflow.kernels.partitions import by_partition
from tasteflow.models.base import Model
from tasteflow.models.registry import Entry
from tasteflow.ranking.top_n import by_popularity
from tasteflow.store.artifacts import Artifact
from tasteflow.store.manifest import Manifest
from tasteflow.store.versions import Store


@dataclass(frozen=True)
class Side:
    """One side of the split. It holds nothing of the other sides, so their changes leave its keys alone."""

    ratings: Artifact
    weighted: Artifact | None
    target: Target
    hashes: Artifact
    scales: list[Scale]
    n_items: int
    period: float | None
    chronological: bool
    catalogued: Artifact
    features: Artifact | None

    def histories(self) -> Histories:
        return Histories.stored(self.ratings.open().arrays())

    def lengths(self) -> Ints:
        return np.diff(self.ratings.open("starts.npy").array("starts"))

    def _targets(self, histories: Histories) -> Floats:
        if self.weighted is None:
            return by_partition(partial(mixed, target=self.target), histories.ratings)
        return self.weighted.open().array("target")

    def eval_sets(self, unseen: Side, n: int) -> Callable[[Ints], EvaluationSet]:
        """For a model that was fitted on this side: it gives the set of any users, and reads only theirs."""
        held, arrays = HeldOut.of(later := unseen.histories(), unseen._targets(later)), self.ratings.open().arrays()
        seen, counts, catalogued = Histories.stored(arrays), arrays["counts"], self.catalogued.open().array("items")
        fallback = by_popularity(arrays["trend"] if self.period else counts)
        return partial(EvaluationSet.of, seen, held, fallback, self.target, self.scales, n, catalogued, counts=counts)

    def users(self, most: int | None = None) -> Ints:
        """Those who have ratings on this side, or a sample of them."""
        ids = np.flatnonzero(self.lengths())
        return ids[sample_by_hash(self.hashes.open().array("users")[ids], most)] if most else ids

    def training_set(self, seed: int) -> TrainingSet:
        hashes, histories, log = self.hashes.open().arrays(), self.histories(), self.ratings.open().arrays("log")
        if features := self.features and ItemFeatures.stored(self.features.open().arrays()):
            # An item that only the held-out ratings describe was not known yet.
            features = features.only(self.catalogued.open().array("items") | (histories.item_counts(self.n_items) > 0))
        return TrainingSet(
            histories,
            self._targets(histories),
            self.target.mix,
            self.scales[0],
            hashes["users"],
            hashes["items"],
            seed,
            self.period,
            self.chronological,
            Histories.stored(log) if log else None,
            features if features and features.described.any() else None,
        ).reopened_by(partial(self.training_set, seed))

    def unweighted(self) -> Side:
        """For a fit that answers any weights, and so is the same under all of them."""
        overall = Target.of(None, "half", [""] * (len(self.scales) - 1))
        return replace(self, weighted=None, target=overall)


@dataclass(frozen=True)
class Prepared:
    rows: Artifact
    sides: Artifact
    weighted: Artifact
    target: Target
    serves_all: bool
    features: Artifact

    @property
    def scales(self) -> list[Scale]:
        return [Scale(**scale) for scale in self.rows.facts["scales"]]

    @property
    def columns(self) -> list[str]:
        return ["overall", *self.rows.facts["aspects"]]

    def side(self, name: str, entry: Entry | None = None) -> Side:
        """For fitting `entry`, it has the items' features if that uses them."""
        ratings, weighted, hashes = self.sides.part(name), self.weighted.part(name), self.rows.part("hashes")
        # What is served is for the future, however the models were measured; unless a test file measures it as it is.
        chronological = self.sides.facts["by"] != "hash" or (name == "served" and self.serves_all)
        period, n_items = self.sides.facts["period_seconds"], self.rows.facts["items"]
        timed, features = chronological and bool(period), self.features if entry and entry.kind.uses_features else None
        catalogued = self.rows.part("catalogued")
        return Side(ratings, weighted, self.target, hashes, self.scales, n_items, period, timed, catalogued, features)


@dataclass(frozen=True)
class Fitted:
    entry: Entry
    """With no setting left to adapt."""
    artifact: Artifact
    parts: Mapping[str, Fitted]
    code: str
    """Its fingerprint, so that a stage that scores with this model reruns when that changes."""

    def open(self, n_items: int) -> Model[Any]:
        return self.entry.open(self.artifact.open().arrays(), n_items, open_all(self.parts, n_items))


@dataclass(frozen=True)
class Trained:
    """What a version keeps of one model."""

    served: Fitted
    validation: Artifact
    holdout: Artifact


def open_all(fits: Mapping[str, Fitted], n_items: int) -> dict[str, Model[Any]]:
    return {name: fitted.open(n_items) for name, fitted in fits.items()}


@dataclass(frozen=True)
class Candidate:
    """A version that is not saved yet."""

    store: Store
    manifest: Manifest
    made_of: list[Artifact | Fitted]

    @property
    def digest(self) -> str:
        return self.manifest.digest
