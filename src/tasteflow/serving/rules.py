"""What a site lays down for all of its lists: the options of `export`, or [publish].

Exported, published and live lists all come through here, which is why they agree.
"""

from dataclasses import dataclass, replace

import numpy as np

from tasteflow.config.options import ExportOptions
from tasteflow.data.histories import Histories, pair_keys
from tasteflow.data.weights import Target
from tasteflow.errors import InputError
from tasteflow.kernels.arrays import Arrays, Ints, Mask
from tasteflow.kernels.partitions import joined
from tasteflow.serving.catalogue import UNKNOWN
from tasteflow.serving.filters import Filters, listed_in
from tasteflow.serving.given import listed_ids
from tasteflow.serving.lists import make_lists
from tasteflow.serving.users import UserBatch
from tasteflow.serving.version import Choice, Version


@dataclass(frozen=True)
class RuleTables:
    """The tables that the options name, by text ID. Once read, they serve for any version."""

    only: list[object] | None
    never: list[object] | None
    left_out_users: list[object] | None
    left_out_pairs: tuple[list[str], list[str]] | None
    preferences: dict[str, dict[str, str]]

    @classmethod
    def read(cls, version: Version, options: ExportOptions) -> RuleTables:
        users, pairs, preferences = options.leave_out_users, None, {}
        if options.leave_out_pairs is not None or options.preferences is not None:
            from tasteflow.io.queries import read_pairs, read_preferences

            if options.leave_out_pairs is not None:
                pairs = read_pairs(options.leave_out_pairs, version.manifest.data)
            if options.preferences is not None:
                preferences = read_preferences(options.preferences, version.manifest.data)
        only, never = listed_in(version, options)
        return cls(only, never, None if users is None else listed_ids(users, "user", version), pairs, preferences)


class Rules:
    def __init__(self, version: Version, options: ExportOptions, tables: RuleTables | None = None) -> None:
        tables = tables or RuleTables.read(version, options)
        self.version, self.options = version, options
        self.filters = Filters.of(version, options, (tables.only, tables.never))
        self.hidden = _marked_users(version, tables.left_out_users or [])
        """The users who get no list of their own."""
        self._strangers: dict[str, int] = {}
        """The users in the tables who joined after training, numbered after the rest. Live calls may be for them."""
        self._left_out = self._as_pairs(*tables.left_out_pairs) if tables.left_out_pairs else None
        default = version.choose_ranker(options.model, options.weights, options.blend).target
        self._targets, self._target_of = self._personal_targets(default, tables.preferences)
        # One model answers for everyone, so it must take weights if anyone has them.
        weights = self._targets[-1].named(version.manifest.aspects) if len(self._targets) > 1 else options.weights
        model = version.choose_ranker(options.model, weights, options.blend).model
        self.choice = Choice(model, default, options.repeats)

    def require_items(self) -> None:
        if self.filters.allowed is not None and not self.filters.allowed.any():
            raise InputError("The filters in [publish] leave no item, so the lists stay as they were.")

    def target_of(self, batch: UserBatch) -> Target:
        """Its first user's."""
        return self._targets[int(self._target_of[self._rows(batch)[0]])]

    def lists(
        self, batch: UserBatch, choice: Choice, n: int, filters: Filters, reasons: bool, personal: bool = True
    ) -> Arrays:
        """In the batch's order. If `personal`, a user's own weights take the place of the choice's."""
        batch = batch.with_repeats() if choice.repeats else batch
        if self._left_out is not None:
            left_out = self._left_out.take(self._rows(batch))
            batch = batch.without(left_out.rows, left_out.items)
        if not personal or not (targets := self._target_of[self._rows(batch)]).any():
            return make_lists(self.version, choice, batch, n, filters, reasons)
        groups = [(self._targets[each], batch.take(np.flatnonzero(targets == each))) for each in np.unique(targets)]
        columns = joined(
            make_lists(self.version, replace(choice, target=target), users, n, filters, reasons)
            for target, users in groups
        )
        row_of = {user: row for row, user in enumerate(batch.ids)}
        order = np.argsort([row_of[user] for user in columns["user"]], kind="stable")
        return {name: values[order] for name, values in columns.items()}

    def _rows(self, batch: UserBatch) -> Ints:
        if not self._strangers:
            return batch.dense
        return np.array([self._strangers.get(*each) for each in zip(batch.ids, batch.dense, strict=True)], np.int64)

    def _numbered(self, users: list[str], consequence: str) -> Ints:
        known, strangers = self.version.users, self._strangers
        rows = known.get_all(users)
        known.warn_unknown(users, rows, consequence)
        for at in np.flatnonzero(rows == UNKNOWN):
            rows[at] = strangers.setdefault(users[at], len(known) + len(strangers)) if users[at] else UNKNOWN
        return rows

    def _as_pairs(self, users: list[str], items: list[str]) -> Histories:
        rows, dense = self._numbered(users, "have no list to leave pairs out of"), self.version.items.get_all(items)
        self.version.items.warn_unknown(items, dense, "cannot be listed")
        keys = np.unique(pair_keys(rows, dense))
        return Histories.from_keys(keys[keys >= 0], None, len(self.version.users) + len(self._strangers))

    def _personal_targets(self, default: Target, preferences: dict[str, dict[str, str]]) -> tuple[list[Target], Ints]:
        """The distinct targets, the default first, and each user's place among them. The last place is for UNKNOWN."""
        version, targets = self.version, {default: 0}
        rows = self._numbered(list(preferences), "their preferences were left out").tolist() if preferences else []
        target_of = np.zeros(len(version.users) + len(self._strangers) + 1, np.int32)
        for row, (name, weights) in zip(rows, preferences.items(), strict=True):
            try:
                target = Target.of(weights, default.blend, version.manifest.aspects) if weights else default
            except InputError as error:
                raise InputError(f"In the preferences of {name!r}: {error}") from None
            if row != UNKNOWN:
                target_of[row] = targets.setdefault(target, len(targets))
        return list(targets), target_of


def _marked_users(version: Version, users: list[object]) -> Mask:
    marked = np.zeros(len(version.users), np.bool_)
    if users:
        dense = version.users.get_all(users)
        version.users.warn_unknown(users, dense, "have no list to leave out")
        marked[dense[dense != UNKNOWN]] = True
    return marked
