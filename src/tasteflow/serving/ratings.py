"""Predicted ratings, in the user's own units."""

from collections.abc import Sequence

import numpy as np

from tasteflow.config.options import PredictOptions
from tasteflow.data.histories import NEW_USER, Histories, Pairs
from tasteflow.data.weights import mixed
from tasteflow.errors import InputError
from tasteflow.kernels.arrays import Arrays, Mask, starts_of
from tasteflow.serving.catalogue import UNKNOWN
from tasteflow.serving.users import NewRatings, UserBatch
from tasteflow.serving.version import Choice, Version
from tasteflow.text import as_id

_TAKEN_NAMES = {
    "user",
    "rank",
    "item",
    "name",
    "score",
    "rating",
    "fallback",
    "reason",
    "model",
    "version",
    "reason_kind",
    "reason_items",
}


def rating_columns(version: Version, choice: Choice, users: Histories, pairs: Pairs) -> Arrays:
    """The weighted rating and each aspect's. NaN where the version has no model that predicts them."""
    manifest, name = version.manifest, version.rater_for(choice)
    names = [
        "rating",
        *(f"{aspect}_rating" if aspect in _TAKEN_NAMES else aspect for aspect in manifest.aspects),
    ]
    columns: Arrays = dict(zip(names, np.full((len(names), len(pairs.items)), np.nan), strict=True))
    if name is not None:
        model = version.rater(name)
        predicted = model.predict(model.reads(users), pairs)
        columns["rating"] = manifest.scales[0].report(mixed(predicted, choice.target), model.clips)
        for column in range(1, len(names) if model.settings.takes_weights else 0):
            columns[names[column]] = manifest.scales[column].report(predicted[:, column], model.clips)
    return columns


def predict(
    version: Version,
    users: Sequence[object],
    items: Sequence[object],
    options: PredictOptions,
    hidden: Mask | None = None,
) -> tuple[Choice, Arrays]:
    """A row for each pair, in order. One with an unknown user or item gets a baseline, and says so."""
    choice = version.choose_rater(options.model, options.weights, options.blend)
    ratings = None if options.ratings is None else NewRatings.read(version, options.ratings, users)
    if len(users) != len(items):
        raise InputError(f"Each user needs an item, but there are {len(users):,} users and {len(items):,} items.")
    distinct: dict[str, int] = {}
    rows = np.fromiter((distinct.setdefault(as_id(user), len(distinct)) for user in users), np.int64)
    histories = UserBatch.of(version, list(distinct), ratings, allow_new=True, hidden=hidden).histories
    item_ids = version.items.get_all(items)
    order = np.argsort(rows, kind="stable")
    wanted = np.where(item_ids == UNKNOWN, len(version.items), item_ids)[order]
    places = np.empty_like(order)
    places[order] = np.arange(len(order))
    by_user = rating_columns(version, choice, histories, Pairs(starts_of(np.bincount(rows)), wanted))
    stranger = ((histories.lengths == 0) & (histories.users == NEW_USER))[rows]
    version.users.warn_unknown(users, np.where(stranger, UNKNOWN, 0), "got a baseline rating")
    version.items.warn_unknown(items, item_ids, "got a baseline rating")
    columns = {name: values[places] for name, values in by_user.items()}
    return choice, columns | {"fallback": stranger | (item_ids == UNKNOWN)}
