"""Predicted ratings, in the user's own units."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tasteflow.arrays import Arrays, Mask, starts_of
from tasteflow.errors import InputError, nearest, quoted
from tasteflow.histories import Histories, Pairs
from tasteflow.models.base import mixed
from tasteflow.serving.catalogue import UNKNOWN, Ids
from tasteflow.serving.version import Choice, Version
from tasteflow.text import as_id

_TAKEN_NAMES = {"user", "rank", "item", "name", "score", "rating", "fallback", "reason", "model", "version"}


def rating_columns(version: Version, choice: Choice, users: Histories, pairs: Pairs) -> Arrays:
    """The weighted rating and each aspect's. NaN where the version has no model that predicts them."""
    manifest, name = version.manifest, version.rater_for(choice)
    names = [
        "rating",
        *(f"{aspect}_rating" if aspect in _TAKEN_NAMES else aspect for aspect in manifest.aspects),
    ]
    columns: Arrays = {column: np.full(len(pairs.items), np.nan) for column in names}
    if name is not None:
        model = version.rater(name)
        predicted = model.predict(users, pairs)
        columns["rating"] = manifest.scales[0].report(mixed(predicted, choice.target), model.clips)
        for column in range(1, len(names) if model.settings.takes_weights else 0):
            columns[names[column]] = manifest.scales[column].report(predicted[:, column], model.clips)
    return columns


@dataclass(frozen=True)
class Predictions:
    columns: Arrays
    warnings: list[str]


def predict(
    version: Version, choice: Choice, users: Sequence[object], items: Sequence[object]
) -> Predictions:
    """A row for each pair, in order. One with an unknown user or item gets a baseline, and says so."""
    if len(users) != len(items):
        raise InputError(
            f"Each user needs an item, but there are {len(users):,} users and {len(items):,} items."
        )
    user_ids, item_ids = version.users.get_all(users), version.items.get_all(items)
    order = np.argsort(user_ids, kind="stable")
    distinct, counts = np.unique(user_ids, return_counts=True)
    pairs = Pairs(starts_of(counts), np.where(item_ids == UNKNOWN, len(version.items), item_ids)[order])
    places = np.empty_like(order)
    places[order] = np.arange(len(order))
    by_user = rating_columns(version, choice, version.histories.take(distinct), pairs)
    columns = {name: values[places] for name, values in by_user.items()}
    columns["fallback"] = (user_ids == UNKNOWN) | (item_ids == UNKNOWN)
    sides = ((version.users, users, user_ids == UNKNOWN), (version.items, items, item_ids == UNKNOWN))
    return Predictions(columns, [_unknown_warning(*side) for side in sides if side[2].any()])


def _unknown_warning(ids: Ids, given: Sequence[object], missing: Mask) -> str:
    first = as_id(given[int(missing.argmax())])
    matches = nearest(first, ids.texts) if first else []
    return (
        f"{missing.sum():,} of {len(given):,} pairs have an unknown {ids.kind} and got a baseline rating, "
        f"such as {first!r}" + (f" (nearest: {quoted(matches)})." if matches else ".")
    )
