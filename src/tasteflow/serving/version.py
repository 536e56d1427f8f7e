"""A stored version, opened: its IDs, histories and models, and the choice of which model answers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tasteflow.data.features import ItemFeatures
from tasteflow.data.histories import Histories, Partition
from tasteflow.data.times import believable
from tasteflow.data.training import sample_by_hash
from tasteflow.data.weights import Blend, Target, Weights
from tasteflow.errors import InputError, quoted, unknown
from tasteflow.kernels.arrays import Floats, Ints, Mask
from tasteflow.kernels.lazy import lazy_property
from tasteflow.models.base import Model, Rater, ReasonKind
from tasteflow.ranking.tiles import Scorer
from tasteflow.ranking.top_n import by_popularity
from tasteflow.serving.catalogue import Ids, Items
from tasteflow.store.contents import DamagedArtifact
from tasteflow.store.forgotten import last_forgetting
from tasteflow.store.manifest import Manifest
from tasteflow.store.versions import Store

_SCORERS_KEPT = 32


@dataclass(frozen=True)
class Choice:
    """Who answers, and about which rating."""

    model: str
    target: Target
    repeats: bool = False
    """Whether a list may hold what its user already has."""


class Version:
    """Every file is mapped on opening, so that it keeps answering if the store changes."""

    def __init__(self, store: Store, manifest: Manifest, served: bool = True) -> None:
        """Not `served`, it has the fits that left out the holdout: the only ones that can be measured fairly."""
        self.store, self.manifest, self._is_served = store, manifest, served
        side, suffix = ("served", ":served") if served else ("train", "")
        self._rows = store.artifact(manifest, "reindex").open()
        self._served = store.artifact(manifest, "split").part(side).open()
        self._fits = {name: store.artifact(manifest, f"fit:{name}{suffix}").open() for name in manifest.models}
        self.users = Ids("user", self._rows)
        self._catalogue = store.artifact(manifest, "catalogue").part("content").open()
        self.items = Items(self._rows, self._catalogue)
        self.last_forgetting: object = None
        """As it was before the manifest was read."""
        self._trained_target = manifest.target
        self._models: dict[str, Model[Any]] = {}
        self._derived: dict[object, Any] = {}
        self._scorers: dict[Choice, Scorer] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        """A cluster's worker opens it from the store."""
        return Version, (self.store, self.manifest, self._is_served)

    @classmethod
    def open(cls, store: Store, version: str | None = None) -> Version:
        forgetting, manifest = last_forgetting(store), store.manifest(version)
        store.place.trim_copies(forgetting)
        try:
            opened = cls(store, manifest)
        except DamagedArtifact:
            # Between reading the manifest and mapping its files, a run may have moved on and tidied up.
            opened = cls(store, store.manifest(version))
        opened.last_forgetting = forgetting
        return opened

    def verify(self) -> None:
        """Finds now any damage that a query could meet later. It unpacks nothing."""
        for contents in (self._rows, self._served, self._catalogue, *self._fits.values()):
            contents.verify()

    @lazy_property
    def histories(self) -> Histories:
        """What the models were fitted on."""
        return Histories.stored(self._served.arrays())

    @lazy_property
    def rated(self) -> Histories:
        """Everything that users rated, which is more if some pairs were also in a test file."""
        if self._is_served and not self.manifest.data["test"]:  # the same, and these are never packed
            return replace(self.histories, times=None, last_times=None, occasions=None)
        return Histories.stored(self._rows.arrays("all"))

    @lazy_property
    def holdout(self) -> Histories:
        """What the models were measured on."""
        return Histories.stored(self.store.artifact(self.manifest, "split").part("holdout").open().arrays())

    @lazy_property
    def times(self) -> Floats:
        """Of each rating in `rated`, in seconds since 1970; NaN for none."""
        return self._rows.array("times")

    @lazy_property
    def last_times(self) -> Floats:
        """The same, but for the last time that someone came back to an item."""
        return self._rows.arrays().get("last_times", self.times)

    @lazy_property
    def believable_times(self) -> Floats:
        """As the split saw them."""
        return believable(self.times, self.manifest.data["newest"])

    @lazy_property
    def excluded(self) -> Histories:
        """What stays out of each user's lists: the items that they rated, or saw and did not rate."""
        seen, items = Histories.stored(self._catalogue.arrays("seen")), self._rows.array("all/items")
        rated = Histories(self._rows.array("all/starts"), items, np.empty((len(items), 0)), seen.users)
        if not len(seen.items):
            return rated

        def with_seen(part: Partition) -> Histories:
            keys = np.union1d(part.users.pairs.keys, seen.block(part.rows).pairs.keys)
            return replace(Histories.from_keys(keys, None, len(part.users)), users=part.users.users)

        return rated.changed(with_seen)

    @lazy_property
    def counts(self) -> Ints:
        return self._rows.array("counts")

    @lazy_property
    def features(self) -> ItemFeatures | None:
        return ItemFeatures.stored(self._catalogue.arrays("features"))

    @property
    def catalogued(self) -> Mask | bool:
        """Which items the items file has. Format 2 and earlier do not say."""
        return self._rows.arrays("catalogued").get("items", False)

    def cached[Derived](self, derive: Callable[[Version], Derived]) -> Derived:
        """What many queries need, worked out on first use."""
        if derive not in self._derived:
            self._derived[derive] = derive(self)
        derived: Derived = self._derived[derive]
        return derived

    @lazy_property
    def fitted_counts(self) -> Ints:
        """Of the items in `histories`."""
        return self.histories.item_counts(len(self.counts))

    @lazy_property
    def standing(self) -> Floats | Ints:
        """Each item's share of the trend, or with no times its number of ratings."""
        return self._served.arrays().get("trend", self.counts if self._is_served else self.fitted_counts)

    @lazy_property
    def fallback(self) -> Ints:
        return by_popularity(self.standing)

    @property
    def fallback_reason(self) -> ReasonKind:
        return "trending" if self.manifest.data["split"].get("period_seconds") else "most-rated"

    @property
    def user_hashes(self) -> Ints:
        return self._rows.array("hashes/users")

    def sample_users(self, most: int) -> Ints:
        """Picked by hash, so much the same ones in every version."""
        return sample_by_hash(self.user_hashes, most)

    def model(self, name: str) -> Model[Any]:
        if name not in self._models:
            entry = self.manifest.models[name]
            parts = {part: self.model(part) for part in entry.settings.parts}
            self._models[name] = entry.open(self._fits[name].arrays(), len(self.counts), parts)
        return self._models[name]

    def lists_by_rating(self, name: str) -> bool:
        return self.manifest.models[name].kind.model.scores_are_ratings

    def rater(self, name: str) -> Rater[Any]:
        model = self.model(name)
        assert isinstance(model, Rater)
        return model

    def scorer(self, choice: Choice) -> Scorer:
        scorer = self._scorers.get(choice)
        if scorer is None:
            model = self.model(choice.model)
            scorer = (model.mix_with_repeats if choice.repeats else model.mix)(choice.target)
            # A new dict, so that other threads never see one that is changing.
            self._scorers = dict([*self._scorers.items(), (choice, scorer)][-_SCORERS_KEPT:])
        return scorer

    def choose_ranker(
        self, model: str | None = None, weights: Weights | None = None, blend: Blend | None = None
    ) -> Choice:
        return self._choose(self.manifest.rankers, model, weights, blend)

    def choose_rater(
        self, model: str | None = None, weights: Weights | None = None, blend: Blend | None = None
    ) -> Choice:
        self.require_ratings("Predicting a rating")
        if not self.manifest.raters:
            raise InputError("No model in this version predicts ratings. Train one that does, such as mf.")
        if model in self.manifest.models and model not in self.manifest.raters:
            raise InputError(f"{model} ranks items but predicts no rating. Use {quoted(self.manifest.raters)}.")
        return self._choose(self.manifest.raters, model, weights, blend)

    def rater_for(self, choice: Choice) -> str | None:
        """The model whose ratings stand beside a list: its own or its part's, or else the best that can give them."""
        for name in (choice.model, *self.manifest.models[choice.model].settings.parts):
            if name in self.manifest.raters:
                return name
        usable = (name for name in self.manifest.raters if self.manifest.models[name].usable)
        return next((name for name in usable if self.can_answer(name, choice.target)), None)

    def require_ratings(self, what: str) -> None:
        if self.manifest.feedback == "events":
            raise InputError(f"{what} needs ratings, and this version learnt from events.")

    def require_model(self, name: str) -> None:
        if name not in self.manifest.models:
            raise unknown("model", name, self.manifest.models)

    def _choose(
        self, best_first: Sequence[str], model: str | None, weights: Weights | None, blend: Blend | None
    ) -> Choice:
        """With no weights, those that the version was trained under apply."""
        manifest = self.manifest
        target = Target.of(weights or manifest.weights, blend or manifest.blend, manifest.aspects)
        if model is not None:
            self.require_model(model)
        # A model that cannot be mixed still answers for the one column that it was fitted to.
        able = [
            name
            for name in best_first
            if self.can_answer(name, target) or (not weights and target == self._trained_target and name == model)
        ] or ([] if weights or model else list(best_first))
        if not able or (model is not None and model not in able):
            others = f" These can: {quoted(able)}." if able else " Train one that can, such as mf."
            raise InputError(f"{model + ' cannot' if model else 'No model in this version can'} use weights.{others}")
        return Choice(model or able[0], target)

    def can_answer(self, name: str, target: Target) -> bool:
        settings = self.manifest.models[name].settings
        if settings.takes_weights:
            return True
        return target.mix == self._trained_target.mix if settings.fits_target else target.weights is None
