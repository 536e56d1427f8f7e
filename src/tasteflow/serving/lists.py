"""Users' lists, as columns. One query and an export both make them here."""

from collections.abc import Sequence

import numpy as np

from tasteflow.config.options import RecommendOptions
from tasteflow.data.histories import Pairs
from tasteflow.data.weights import named_values
from tasteflow.errors import InputError
from tasteflow.kernels.arrays import Arrays, Mask, starts_of
from tasteflow.ranking.top_n import rank
from tasteflow.serving.filters import allowed_items
from tasteflow.serving.ratings import rating_columns
from tasteflow.serving.reasons import give_reasons
from tasteflow.serving.users import VISITOR, NewRatings, UserBatch
from tasteflow.serving.version import Choice, Version
from tasteflow.text import as_id


def recommend(
    version: Version, users: Sequence[object], options: RecommendOptions, reasons: bool = True
) -> tuple[Choice, Arrays]:
    """No `users` means those in a table of new ratings, or else one visitor."""
    if options.rated and options.ratings is not None:
        raise InputError("Give --rated or --ratings, not both.")
    choice = version.choose_ranker(options.model, options.weights, options.blend)
    ids, ratings = list(dict.fromkeys(map(as_id, users))), None
    passed = dict(named_values(options.rated, "Pliny=4.5")) if options.rated else options.ratings
    if passed is not None:
        ratings = NewRatings.read(version, passed, ids or [VISITOR])
        ids = ids or sorted(set(ratings.users))
    # {item: rating} is plainly about the user named, even if none of its items is known.
    batch = UserBatch.of(version, ids or [VISITOR], ratings, options.new or isinstance(passed, dict))
    return choice, make_lists(version, choice, batch, options.n, allowed_items(version, options), reasons)


def make_lists(
    version: Version, choice: Choice, batch: UserBatch, n: int, allowed: Mask | None = None, reasons: bool = False
) -> Arrays:
    """A row for each place in each user's list."""
    histories = batch.histories
    lists = rank(version.scorer(choice), histories, n, version.fallback, batch.excluded, allowed)
    rows, places = np.nonzero(lists.filled)
    items, scores = lists.items[rows, places], lists.scores[rows, places].astype(float)
    if version.model(choice.model).scores_are_ratings:
        scores = version.manifest.scales[0].to_user(scores)
    return {
        "user": batch.ids[rows],
        "rank": places + 1,
        "item": version.items.array[items],
        "name": version.items.names[items],
        "score": scores,
        **rating_columns(version, choice, histories, Pairs(starts_of(lists.filled.sum(axis=1)), items)),
        "fallback": np.isnan(scores),
        **({"reason": give_reasons(version, choice, histories, lists)} if reasons else {}),
        **provenance(version, choice.model, len(items)),
    }


def provenance(version: Version, model: str, rows: int) -> Arrays:
    """Every answer names its model and version."""
    return {"model": np.full(rows, model, object), "version": np.full(rows, version.manifest.version, object)}
