"""Whom a query is for: stored users, with any ratings that they have given since, and new ones."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from tasteflow.data.feedback import EVENT_RATING
from tasteflow.data.histories import NEW_USER, Histories, Pairs, pair_keys
from tasteflow.data.scale import HIGHEST, LOWEST, MIDDLE
from tasteflow.data.weights import named_values
from tasteflow.errors import InputError, unknown
from tasteflow.kernels.arrays import Floats, Ints, Mask, find_sorted
from tasteflow.serving.catalogue import UNKNOWN
from tasteflow.serving.given import listed_ids
from tasteflow.serving.version import Version
from tasteflow.text import as_id

if TYPE_CHECKING:
    from tasteflow.io.formats.table import TableSource

type Review = float | Mapping[str, float]
type RatingsSource = Mapping[Any, Review | None] | Iterable[object] | TableSource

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

    events: Floats
    """As in `Histories`."""

    @classmethod
    def read(cls, version: Version, source: RatingsSource, users: Sequence[object]) -> "NewRatings":
        """From a table; or for one user from {item: rating}, {item: {"overall": 4, "aroma": 5}} or a list of events."""
        if is_table(source):
            from tasteflow.io.queries import read_ratings

            raters, items, ratings = read_ratings(source, version.manifest.data)  # type: ignore[arg-type]
            events = ratings[:, 0] if version.manifest.feedback == "events" else np.zeros(len(items))
        else:
            distinct = {as_id(user) for user in users}
            if len(distinct) != 1:
                raise InputError("Ratings by item are for one user. For several, give a table with a user column.")
            if hasattr(source, "to_dict") and version.manifest.feedback == "ratings":
                raise InputError("A Series may hold ratings or events. Pass its .to_dict(), or its .tolist().")
            reviews = source if isinstance(source, Mapping) else dict.fromkeys(listed_ids(source, "item", version))
            raters, items = [*distinct] * len(reviews), list(map(as_id, reviews))
            ratings = _as_rows(version, list(reviews.values()))
            events = np.array([review is None for review in reviews.values()], float)

        dense = version.items.get_all(items)
        version.items.warn_unknown(items, dense, "were left out" if events.any() else "their ratings were left out")
        known, filled = np.flatnonzero(dense != UNKNOWN), np.full(ratings.shape, EVENT_RATING)
        filled[events == 0] = _for_models(version, ratings[events == 0])
        given = ~np.isnan(ratings) & (events == 0)[:, None]
        return cls([raters[row] for row in known], dense[known], filled[known], given[known], events[known])


def is_table(source: object) -> bool:
    return isinstance(source, str | os.PathLike) or hasattr(source, "columns")


def parse_rated(version: Version, entries: list[str] | str) -> dict[str, Review | None]:
    """Each is ITEM=4.5, ITEM=4.5,aroma=4 or, if the version has events, an item alone."""
    rated: dict[str, Review | None] = {}
    for entry in entries.split(",") if isinstance(entries, str) else map(as_id, entries):
        if version.manifest.has_events and ("=" not in entry or version.items.get(entry) != UNKNOWN):
            rated.setdefault(entry, None)
        else:
            first, *more = re.split(r"(?<=\d), *(?=\w+ *=[^=]*(?:,|$))", entry) if entry.count("=") > 1 else [entry]
            for item, overall in named_values([first], "Pliny=4.5"):
                rated[item] = {"overall": overall} | {
                    name.lower(): each for name, each in named_values(more, "aroma=4")
                }
    return rated


def _as_rows(version: Version, reviews: Sequence[Review | None]) -> Floats:
    columns = ["overall", *version.manifest.aspects]
    rows = np.full((len(reviews), len(columns)), np.nan)
    for row, review in zip(rows, reviews, strict=True):
        if review is None:
            if not version.manifest.has_events:
                raise InputError("This version learnt from ratings, so each item needs one, as in {item: 4.5}.")
            continue
        if version.manifest.feedback == "events":
            raise InputError("This version learnt from events, so it takes no ratings. List the items alone.")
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
        ratings[:, column] = scale.to_model(given[:, column]).clip(LOWEST - 0.6, HIGHEST + 0.6)
    if np.isnan(ratings).all(axis=1).any():
        raise InputError("Each item passed as rated needs at least one rating.")
    overall = np.where(np.isnan(ratings[:, 0]), np.nanmean(ratings, axis=1), ratings[:, 0])
    return np.where(np.isnan(ratings), overall[:, None], ratings)


@dataclass(frozen=True)
class UserBatch:
    ids: NDArray[Any]
    dense: Ints
    """UNKNOWN for a user whom the version does not have."""
    histories: Histories
    excluded: Pairs
    """What must stay out of each user's list."""

    @classmethod
    def stored(cls, version: Version, dense: Ints, ids: NDArray[Any] | None = None) -> "UserBatch":
        ids = version.users.array[dense] if ids is None else ids
        return cls(ids, dense, version.histories.take(dense), version.excluded.take(dense).pairs)

    @classmethod
    def of(
        cls,
        version: Version,
        users: Sequence[object],
        ratings: NewRatings | None = None,
        allow_new: bool = False,
        hidden: Mask | None = None,
    ) -> "UserBatch":
        """An unknown user is taken for a typing slip, unless ratings came with them or `allow_new` is set.

        The stored users who are marked as `hidden` count as unknown.
        """
        ids = [as_id(user) for user in users]
        dense = np.array([version.users.get(ids[0])]) if len(ids) == 1 else version.users.get_all(ids)
        if hidden is not None:
            dense[hidden[dense]] = UNKNOWN
        expected = {VISITOR, *(ratings.users if ratings else ())}
        for row in () if allow_new else np.flatnonzero(dense == UNKNOWN):
            if ids[row] not in expected:
                version.users.find(ids[row], "For a new user, pass their ratings or --new (new=True in Python).")
        batch = cls.stored(version, dense, np.array(ids, object))
        return batch._with(ratings) if ratings else batch

    def take(self, rows: Ints) -> "UserBatch":
        return UserBatch(self.ids[rows], self.dense[rows], self.histories.take(rows), self.excluded.take(rows))

    def with_repeats(self) -> "UserBatch":
        """Only what a user disliked then stays out of their list."""
        return replace(self, excluded=self.histories.where(self.histories.ratings[:, 0] < MIDDLE).pairs)

    def without(self, rows: Ints, items: Ints) -> "UserBatch":
        keys = np.union1d(self.excluded.keys, pair_keys(rows, items))
        return replace(self, excluded=Histories.from_keys(keys, None, len(self.ids)).pairs)

    def _with(self, new: NewRatings) -> "UserBatch":
        """A new rating takes the place of a stored one. One that is stored already changes nothing.

        Nor does an event for an item that the user has.
        """
        row_of, stored = {user: row for row, user in enumerate(self.ids)}, self.histories
        rows = np.array([row_of.get(user, -1) for user in new.users], np.int64)
        passed, last = np.unique(pair_keys(rows, new.items)[::-1], return_index=True)
        picked = (len(rows) - 1 - last)[passed >= 0]
        places, same = find_sorted(stored.pairs.keys, passed[passed >= 0])
        differs = np.abs(stored.ratings[places[same]] - new.ratings[picked[same]]) > _SAME_RATING
        differs |= stored.is_event[places[same], None]
        same[same] = ~(differs & new.given[picked[same]]).any(axis=1)
        picked = picked[~same]
        rows, items = rows[picked], new.items[picked]

        keys, first = np.unique(np.concatenate([pair_keys(rows, items), stored.pairs.keys]), return_index=True)
        merged = Histories.from_keys(keys, np.concatenate([new.ratings[picked], stored.ratings])[first], len(self.ids))
        users = stored.users.copy()
        of_new: dict[str, Any] = {"times": np.inf, "last_times": np.inf, "occasions": 1, "events": new.events[picked]}
        users[rows] = NEW_USER
        more: dict[str, Any] = {
            name: np.concatenate([np.broadcast_to(value, len(rows)), values])[first]
            for name, value in of_new.items()
            if (values := getattr(stored, name)) is not None
        }
        return replace(self.without(rows, items), histories=replace(merged, users=users, **more))
