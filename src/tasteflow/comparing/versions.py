"""Two versions against each other. Their own metrics come from different holdouts, so both sit one exam."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from tasteflow.arrays import Arrays, Floats, Ints, Mask, find_sorted
from tasteflow.evaluation import Exam, Sitting, joined, measure
from tasteflow.histories import Histories, pair_keys
from tasteflow.metrics import HeldOut, overlap
from tasteflow.models.base import mixed
from tasteflow.ranking import rank
from tasteflow.serving.catalogue import UNKNOWN
from tasteflow.serving.version import Version
from tasteflow.significance import LIST_METRICS, RATING_METRICS, difference
from tasteflow.store.manifest import Manifest
from tasteflow.store.versions import Store
from tasteflow.weights import Target

MapBlocks = Callable[[Callable[[Sitting, slice], Arrays], Sitting, Sequence[slice]], Sequence[Arrays]]

_REPAIR_SHARE = 0.2
"""With fewer of the stored ratings changed, the changes are taken for corrections and left out."""

MOST_ROWS_PER_USER = 200
"""So that one bot can neither hide a fault nor cause a hold."""


def row_weights(histories: Histories) -> Floats:
    return np.repeat(np.minimum(1, MOST_ROWS_PER_USER / np.maximum(histories.lengths, 1)), histories.lengths)


class Rematch:
    """The older version's held-out ratings, less any that the newer one trained on, under its weights."""

    def __init__(self, store: Store, old: Manifest, new: Manifest) -> None:
        self.old, self.new = Version(store, old, served=False), Version(store, new, served=False)
        # The extra last place is for users and items that only a test file had.
        self._users = np.append(self.new.users.exact(self.old.users.texts), UNKNOWN)
        self._items = np.append(self.new.items.exact(self.old.items.texts), UNKNOWN)
        self.stored_keys = self._keys_in_new(self.old.rated)
        """Of the older version's ratings, in the newer one's IDs; negative where it lacks one."""

        holdout = Histories.stored(store.artifact(old, "split").part("holdout").open().arrays())
        keys = self._keys_in_new(holdout)
        fair = (keys >= 0) & ~find_sorted(self.new.histories.pairs.keys, keys)[1]
        changed = self._changed()
        if np.average(changed, weights=row_weights(self.old.rated)) < _REPAIR_SHARE:
            fair &= ~np.isin(keys, self.stored_keys[changed])
        self._held, self._keys = holdout.where(fair), keys[fair]
        self.pairs = len(self._keys)

    def _keys_in_new(self, old: Histories) -> Ints:
        return pair_keys(self._users[np.minimum(old.rows, len(self._users) - 1)], self._items[old.items])

    def _changed(self) -> Mask:
        old, new = self.old.manifest, self.new.manifest
        places, found = find_sorted(self.new.rated.pairs.keys, self.stored_keys)
        changed = np.zeros(len(found), np.bool_)
        for column, name in enumerate(["overall", *old.aspects]):
            if name in (theirs := ["overall", *new.aspects]):
                now = new.scales[theirs.index(name)].to_user(self.new.rated.ratings[places[found], theirs.index(name)])
                changed[found] |= (
                    np.abs(old.scales[column].to_model(now) - self.old.rated.ratings[found, column]) > 1e-3
                )
        return changed

    def exams(self) -> tuple[Exam, Exam]:
        """Lists draw on the items that both know, less every pair in either's data but those being asked."""
        old, new = self.old.manifest, self.new.manifest
        weights = old.weights if old.aspects == new.aspects else None
        targets = [Target.of(weights, old.blend, each.aspects) for each in (old, new)]
        held = HeldOut.of(self._held, mixed(self._held.ratings, targets[0]))
        truth = new.scales[0].to_model(old.scales[0].to_user(held.truth))
        ratings = Histories.from_keys(
            self._keys, np.repeat(truth[:, None], len(new.scales), axis=1), len(self.new.users)
        )

        users, items = _inverse(self._users, len(self.new.users)), _inverse(self._items, len(self.new.items))
        known = np.union1d(self.new.rated.pairs.keys, self.stored_keys[self.stored_keys >= 0])
        excluded = np.setdiff1d(known, self._keys, assume_unique=True)
        in_old = pair_keys(users[excluded >> 32], items[excluded & 0xFFFFFFFF])

        def exam(version: Version, asked: HeldOut, target: Target, banned: Ints, allowed: Mask) -> Exam:
            made = Exam.of(version.histories, asked, len(allowed), target, version.manifest.scales, old.config["n"])
            excluded = Histories.from_keys(banned, None, len(version.users)).take(made.user_ids)
            return replace(made, excluded=excluded, allowed=allowed)

        return (
            exam(self.old, held, targets[0], in_old[in_old >= 0], self._items[:-1] != UNKNOWN),
            exam(self.new, HeldOut(ratings, truth, held.relevant), targets[1], excluded, items != UNKNOWN),
        )

    def results(
        self, map_blocks: MapBlocks | None = None, lists_of: Sequence[str] | None = None
    ) -> dict[str, tuple[Arrays, Arrays]]:
        """The older and the newer version's per-user results, for each model that both have."""
        versions, exams = (self.old, self.new), self.exams()

        def sit(name: str, version: Version, exam: Exam) -> Arrays:
            sitting = Sitting.of(exam, version.model(name), lists=lists_of is None or name in lists_of)
            if map_blocks:
                return joined(map_blocks(measure, sitting, exam.blocks()))
            return joined(measure(sitting, block) for block in exam.blocks())

        return {
            name: (sit(name, self.old, exams[0]), sit(name, self.new, exams[1]))
            for name, entry in self.old.manifest.models.items()
            if name in self.new.manifest.models
            and all(
                version.can_answer(name, exam.target) or not entry.rates
                for version, exam in zip(versions, exams, strict=True)
            )
        }


def _inverse(mapping: Ints, size: int) -> Ints:
    inverse = np.full(size, UNKNOWN)
    inverse[mapping[mapping != UNKNOWN]] = np.flatnonzero(mapping != UNKNOWN)
    return inverse


def compare_versions(store: Store, old: Manifest, new: Manifest) -> dict[str, Any]:
    rematch = Rematch(store, old, new)
    differences = [
        {"model": name, **asdict(change)}
        for name, (before, after) in rematch.results().items()
        for metric in (*RATING_METRICS, *LIST_METRICS)
        if (change := difference(metric, after, before))
    ]
    return {
        "version": new.version,
        "rival": old.version,
        "n": old.config["n"],
        "pairs": rematch.pairs,
        "differences": differences,
        "lists_changed": lists_changed(Version(store, old), Version(store, new)),
    }


def lists_changed(old: Version, new: Version, users: int = 2_000) -> float | None:
    """The share of the entries in the default lists that are new, over a sample of the users that both have."""
    before = old.sample_users(users)
    after = new.users.exact(old.users.array[before].tolist())
    lists = [
        rank(
            version.scorer(version.choose_ranker()),
            version.histories.take(ids),
            old.manifest.config["n"],
            version.fallback,
        ).items
        for version, ids in ((old, before[after != UNKNOWN]), (new, after[after != UNKNOWN]))
    ]
    shared = overlap(lists[1], np.append(new.items.exact(old.items.texts), UNKNOWN)[lists[0]])
    return None if shared is None else 1 - shared
