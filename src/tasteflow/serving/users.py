"""Whom a query is for: stored users, with any ratings that they have given since, and new ones."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from tasteflow.data.histories import NEW_USER, Histories, Pairs, pair_keys
from tasteflow.data.weights import named_values
from tasteflow.errors import InputError, unknown
from tasteflow.kernels.arrays import Floats, Ints, Mask, find_sorted
from tasteflow.serving.catalogue import UNKNOWN
from tasteflow.serving.version import Version
from tasteflow.text import as_id

if TYPE_CHECKING:
    from tasteflow.io.formats.table import TableSource

Review: TypeAlias = float | Mapping[str, float]
RatingsSource: TypeAlias = "Mapping[Any, Review] | TableSource"

VISITOR = ""
"""The ID of someone who has none. No stored user can have it."""
_SAME_RATING = 1e-4


@dataclass(frozen=True)
class NewRatings:
    """Passed with a query, as the models take them."""

    users: list[str]
    items: Ints
    ratings: Floats
    given: Mask
    """Which of those were passed, and not filled in."""

    @classmethod
    def read(cls, version: Version, source: RatingsSource, users: Sequence[object]) -> "NewRatings":
        """From a table, or for one user from {item: rating} or {item: {"overall": 4, "aroma": 5}}."""
        if isinstance(source, Mapping):
            distinct = {as_id(user) for user in users}
            if len(distinct) != 1:
                raise InputError("Ratings by item are for one user. For several, give a table with a user column.")
            raters, items, ratings = [*distinct] * len(source), list(source), _as_rows(version, list(source.values()))
        else:
            from tasteflow.io.queries import read_ratings

            raters, items, ratings = read_ratings(source, version.manifest.data)
        dense = version.items.get_all(items)
        version.items.warn_unknown(items, dense, "their ratings were left out")
        known = np.flatnonzero(dense != UNKNOWN)
        filled = _for_models(version, ratings)[known]
        return cls([raters[row] for row in known], dense[known], filled, ~np.isnan(ratings[known]))


def _as_rows(version: Version, reviews: Sequence[Review]) -> Floats:
    columns = ["overall", *version.manifest.aspects]
    rows = np.full((len(reviews), len(columns)), np.nan)
    for row, review in zip(rows, reviews, strict=True):
        for name, rating in named_values(review if isinstance(review, Mapping) else {"overall": review}, "overall=4"):
            if name not in columns:
                raise unknown("aspect", name, columns)
            row[columns.index(name)] = rating
    return rows


def _for_models(version: Version, given: Floats) -> Floats:
    """On the 1 to 5 scale, with the blanks filled as they are in training."""
    ratings = np.empty(given.shape)
    for column, scale in enumerate(version.manifest.scales):
        for rating in given[
            (given[:, column] < scale.widened().low) | (given[:, column] > scale.widened().high), column
        ]:
            raise InputError(f"The rating {rating:g} is outside this version's scale, {scale.low:g} to {scale.high:g}.")
        ratings[:, column] = scale.to_model(given[:, column])
    if np.isnan(ratings).all(axis=1).any():
        raise InputError("Each item passed as rated needs at least one rating.")
    overall = np.where(np.isnan(ratings[:, 0]), np.nanmean(ratings, axis=1), ratings[:, 0])
    return np.where(np.isnan(ratings), overall[:, None], ratings)


@dataclass(frozen=True)
class UserBatch:
    ids: NDArray[Any]
    histories: Histories
    excluded: Pairs
    """What must stay out of each user's list."""

    @classmethod
    def stored(cls, version: Version, dense: Ints, ids: NDArray[Any] | None = None) -> "UserBatch":
        ids = version.users.array[dense] if ids is None else ids
        return cls(ids, version.histories.take(dense), version.excluded.take(dense).pairs)

    @classmethod
    def of(
        cls, version: Version, users: Sequence[object], ratings: NewRatings | None = None, allow_new: bool = False
    ) -> "UserBatch":
        """An unknown user is taken for a typing slip, unless ratings came with them or `allow_new` is set."""
        ids = [as_id(user) for user in users]
        dense = np.array([version.users.get(ids[0])]) if len(ids) == 1 else version.users.get_all(ids)
        expected = {VISITOR, *(ratings.users if ratings else ())}
        for row in () if allow_new else np.flatnonzero(dense == UNKNOWN):
            if ids[row] not in expected:
                version.users.find(ids[row], "For a new user, pass their ratings or --new (new=True in Python).")
        batch = cls.stored(version, dense, np.array(ids, object))
        return batch._with(ratings) if ratings else batch

    def without(self, rows: Ints, items: Ints) -> "UserBatch":
        keys = np.union1d(self.excluded.keys, pair_keys(rows, items))
        return replace(self, excluded=Histories.from_keys(keys, None, len(self.ids)).pairs)

    def _with(self, new: NewRatings) -> "UserBatch":
        """A new rating takes the place of a stored one. One that is stored already changes nothing."""
        row_of, stored = {user: row for row, user in enumerate(self.ids)}, self.histories
        rows = np.array([row_of.get(user, -1) for user in new.users], np.int64)
        passed, last = np.unique(pair_keys(rows, new.items)[::-1], return_index=True)
        picked = (len(rows) - 1 - last)[passed >= 0]
        places, same = find_sorted(stored.pairs.keys, passed[passed >= 0])
        differs = np.abs(stored.ratings[places[same]] - new.ratings[picked[same]]) > _SAME_RATING
        same[same] = ~(differs & new.given[picked[same]]).any(axis=1)
        picked = picked[~same]
        rows, items = rows[picked], new.items[picked]

        keys, first = np.unique(np.concatenate([pair_keys(rows, items), stored.pairs.keys]), return_index=True)
        merged = Histories.from_keys(keys, np.concatenate([new.ratings[picked], stored.ratings])[first], len(self.ids))
        times = None if stored.times is None else np.concatenate([np.full(len(rows), np.inf), stored.times])[first]
        users = stored.users.copy()
        users[rows] = NEW_USER
        return replace(self.without(rows, items), histories=replace(merged, users=users, times=times))
