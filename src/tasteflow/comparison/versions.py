"""Two versions against each other. Their own metrics come from different holdouts, so both are measured anew on one."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from tasteflow.comparison.overlap import Overlap
from tasteflow.data.histories import Histories, pair_keys
from tasteflow.data.weights import Target, mixed
from tasteflow.evaluation.evaluator import EvaluationSet, Evaluator
from tasteflow.evaluation.metrics import HeldOut
from tasteflow.evaluation.significance import LIST_METRICS, RATING_METRICS, difference
from tasteflow.kernels.arrays import Arrays, Ints, Mask, find_sorted
from tasteflow.models.base import MapBlocks
from tasteflow.ranking.top_n import list_overlap, rank
from tasteflow.serving.catalogue import UNKNOWN
from tasteflow.serving.version import Version
from tasteflow.store.manifest import Manifest
from tasteflow.store.versions import Store

LEAST_PAIRS = 100
"""To judge models by."""
_REPAIR_SHARE = 0.2
"""With fewer of the stored ratings changed, the changes are taken for corrections and left out."""
_MOST_EXPIRED_BY_USER = 0.05
"""The share of a user's ratings that may have left a sliding window."""


class VersionPair:
    """The older version's held-out ratings that are fair to both versions, under its weights.

    Under a split by time, the newer version may have trained on all of those. Its own holdout is then used.
    """

    def __init__(self, store: Store, old: Manifest, new: Manifest, may_turn: bool = True) -> None:
        self.overlap = overlap = Overlap(Version(store, old, served=False), Version(store, new, served=False))
        self.old, self.new = overlap.old, overlap.new
        holdout = self.old.holdout
        keys = overlap.keys_in_new(holdout)
        fair = (keys >= 0) & ~find_sorted(self.new.histories.pairs.keys, keys)[1]
        if old.has_events:  # someone came back to an item
            fair &= ~find_sorted(self.old.histories.pairs.keys, holdout.pairs.keys)[1]
        fair &= ~np.isin(keys, overlap.keys[self._unfair()])
        self._held, self._keys = holdout.where(fair), keys[fair]
        self._turned: VersionPair | None = None
        self.pairs = len(self._keys)
        if may_turn and self.pairs < LEAST_PAIRS and new.holds_out_latest:
            turned = VersionPair(store, new, old, may_turn=False)
            if turned.pairs > self.pairs:
                self._turned, self.pairs = turned, turned.pairs

    def _unfair(self) -> Mask:
        """Which of the older version's ratings would favour one of the two."""
        overlap, versions = self.overlap, (self.old, self.new)
        changed = np.zeros(len(overlap.kept), np.bool_)
        for column in overlap.columns:
            changed[overlap.still_rated] |= np.abs(np.subtract(*overlap.kept_ratings(column))) > 1e-3
        unfair = overlap.expired | (changed & (np.average(changed, weights=overlap.weights) < _REPAIR_SHARE))
        # The older fit knows these users' earlier tastes better, through no fault of the newer one.
        users = self.old.rated.rows
        unfair |= (np.bincount(users, overlap.expired) > _MOST_EXPIRED_BY_USER * np.bincount(users))[users]
        if any(version.manifest.holds_out_latest for version in versions):
            # Otherwise the fit that saw more of the period would always win.
            unfair |= ~(self.old.believable_times > max(map(_last_fitted_time, versions)))
        return unfair

    def eval_sets(self) -> tuple[EvaluationSet, EvaluationSet]:
        """Lists draw on the items that both know, less every pair in either's data but those being asked."""
        if self._turned:
            return self._turned.eval_sets()[::-1]
        old, new = self.old.manifest, self.new.manifest
        weights = old.weights if old.aspects == new.aspects else None
        targets = [Target.of(weights, old.blend, each.aspects) for each in (old, new)]
        held = HeldOut.of(self._held, mixed(self._held.ratings, targets[0]))
        truth = new.scales[0].to_model(old.scales[0].to_user(held.truth))
        ratings = Histories.from_keys(
            self._keys, np.repeat(truth[:, None], len(new.scales), axis=1), len(self.new.users)
        )
        if self._held.events is not None:  # the keys ascend in both versions, as the IDs are sorted in both
            ratings = replace(ratings, events=self._held.events)

        overlap = self.overlap
        users, items = _inverse(overlap.users, len(self.new.users)), _inverse(overlap.items, len(self.new.items))
        known = np.union1d(self.new.rated.pairs.keys, overlap.keys[overlap.keys >= 0])
        excluded = np.setdiff1d(known, self._keys, assume_unique=True)
        in_old = pair_keys(users[excluded >> 32], items[excluded & 0xFFFFFFFF])

        def eval_set(version: Version, asked: HeldOut, target: Target, banned: Ints, allowed: Mask) -> EvaluationSet:
            scales, n, counts = version.manifest.scales, old.config["n"], version.fitted_counts
            made = EvaluationSet.of(version.histories, asked, version.fallback, target, scales, n, counts=counts)
            excluded = Histories.from_keys(banned, None, len(version.users)).take(made.user_ids)
            return replace(made, excluded=excluded, allowed=allowed & made.allowed)

        return (
            eval_set(self.old, held, targets[0], in_old[in_old >= 0], overlap.items[:-1] != UNKNOWN),
            eval_set(self.new, HeldOut(ratings, truth, held.relevant), targets[1], excluded, items != UNKNOWN),
        )

    def results(
        self, map_blocks: MapBlocks = map, lists_of: Sequence[str] | None = None
    ) -> dict[str, tuple[Arrays, Arrays]]:
        """The older and the newer version's per-user results, for each model that both have."""
        versions, eval_sets = (self.old, self.new), self.eval_sets()

        def measure(name: str, version: Version, eval_set: EvaluationSet) -> Arrays:
            return Evaluator(eval_set, version.model(name), lists_of is None or name in lists_of).results(map_blocks)

        return {
            name: (measure(name, self.old, eval_sets[0]), measure(name, self.new, eval_sets[1]))
            for name, entry in self.old.manifest.models.items()
            if name in self.new.manifest.models
            and all(
                version.can_answer(name, eval_set.target) or not entry.rates
                for version, eval_set in zip(versions, eval_sets, strict=True)
            )
        }


def _last_fitted_time(version: Version) -> float:
    places = np.searchsorted(version.rated.pairs.keys, version.histories.pairs.keys)
    return float(np.nanmax(version.believable_times[places], initial=-np.inf))


def _inverse(mapping: Ints, size: int) -> Ints:
    inverse = np.full(size, UNKNOWN)
    inverse[mapping[mapping != UNKNOWN]] = np.flatnonzero(mapping != UNKNOWN)
    return inverse


def compare_versions(store: Store, old: Manifest, new: Manifest) -> dict[str, Any]:
    pair = VersionPair(store, old, new)
    differences = [
        {"model": name, **asdict(change)}
        for name, (before, after) in pair.results().items()
        for metric in (*RATING_METRICS, *LIST_METRICS)
        if (change := difference(metric, after, before))
    ]
    return {
        "version": new.version,
        "rival": old.version,
        "n": old.config["n"],
        "pairs": pair.pairs,
        "of": old.data["split"].get("of", "ratings"),
        "differences": differences,
        "lists_changed": lists_changed(Version(store, old), Version(store, new)),
    }


def lists_changed(old: Version, new: Version, users: int = 2_000) -> float | None:
    """The share of the entries in the default lists that are new, over a sample of the users that both have."""
    before = old.sample_users(users)
    after = new.users.exact(old.users.array[before].tolist())

    def lists_of(version: Version, ids: Ints) -> Ints:
        choice, theirs = version.choose_ranker(), version.histories.take(ids)
        read, n = version.model(choice.model).reads(theirs), old.manifest.config["n"]
        return rank(version.scorer(choice), read, n, version.fallback, theirs.pairs).items

    lists = lists_of(old, before[after != UNKNOWN]), lists_of(new, after[after != UNKNOWN])
    shared = list_overlap(lists[1], np.append(new.items.exact(old.items.texts), UNKNOWN)[lists[0]])
    return None if shared is None else 1 - shared
