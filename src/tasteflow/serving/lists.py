"""Users' lists, as columns. One query and an export both make them here."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tasteflow.config.options import RecommendOptions
from tasteflow.data.histories import Pairs
from tasteflow.errors import InputError
from tasteflow.kernels.arrays import Arrays, Mask, starts_of
from tasteflow.ranking.limits import rank_within
from tasteflow.ranking.top_n import Lists, rank
from tasteflow.serving.filters import Filters
from tasteflow.serving.ratings import rating_columns
from tasteflow.serving.reasons import reason_columns
from tasteflow.serving.users import VISITOR, NewRatings, UserBatch, is_table, parse_rated
from tasteflow.serving.version import Choice, Version
from tasteflow.text import as_id


def recommend(
    version: Version, users: Sequence[object], options: RecommendOptions, reasons: bool = True
) -> tuple[Choice, Arrays]:
    choice = replace(version.choose_ranker(options.model, options.weights, options.blend), repeats=options.repeats)
    batch = batch_for(version, users, options)
    batch = batch.with_repeats() if options.repeats else batch
    return choice, make_lists(version, choice, batch, options.n, Filters.of(version, options), reasons)


def batch_for(
    version: Version, users: Sequence[object], options: RecommendOptions, hidden: Mask | None = None
) -> UserBatch:
    """No `users` means those in a table of new ratings, or else one visitor."""
    if options.rated and options.ratings is not None:
        raise InputError("Give --rated or --ratings, not both.")
    ids, ratings = list(dict.fromkeys(map(as_id, users))), None
    passed = parse_rated(version, options.rated) if options.rated else options.ratings
    if passed is not None:
        ratings = NewRatings.read(version, passed, ids or [VISITOR])
        ids = ids or sorted(set(ratings.users))
    # {item: rating} is plainly about the user named, even if none of its items is known.
    allow_new = options.new or not (passed is None or is_table(passed))
    return UserBatch.of(version, ids or [VISITOR], ratings, allow_new, hidden)


def make_lists(
    version: Version, choice: Choice, batch: UserBatch, n: int, filters: Filters, reasons: bool = False
) -> Arrays:
    """A row for each place in each user's list."""
    histories = batch.histories
    lists = _ranked(version, choice, batch, n, filters)
    rows, places = np.nonzero(lists.filled)
    items, scores = lists.items[rows, places], lists.scores[rows, places].astype(float)
    if version.model(choice.model).scores_are_ratings:
        scores = version.manifest.scales[0].to_user(scores)
    why = reason_columns(version, choice, histories, lists) if reasons else {}
    return {
        "user": batch.ids[rows],
        "rank": places + 1,
        "item": version.items.array[items],
        "name": version.items.names[items],
        "score": scores,
        **rating_columns(version, choice, histories, Pairs(starts_of(lists.filled.sum(axis=1)), items)),
        "fallback": np.isnan(scores),
        **({"reason": why.pop("reason")} if reasons else {}),
        **provenance(version, choice.model, len(items)),
        **why,
    }


def _ranked(version: Version, choice: Choice, batch: UserBatch, n: int, filters: Filters) -> Lists:
    scorer, users, excluded = version.scorer(choice), version.model(choice.model).reads(batch.histories), batch.excluded
    if not filters.are_limits:
        return rank(scorer, users, n, version.fallback, excluded, filters.allowed)
    return rank_within(
        lambda rows, depth: rank(
            scorer, users.take(rows), depth, version.fallback, excluded.take(rows), filters.allowed
        ),
        lambda rows, lists: filters.passing(version, choice, batch.histories.take(rows), lists),
        len(users),
        n,
        len(version.items),
    )


def labelled_pairs(
    version: Version, choice: Choice, users: Sequence[str], items: Sequence[str], predicted: Arrays
) -> Arrays:
    pairs = {"user": np.array(users, object), "item": np.array(items, object)}
    return pairs | predicted | provenance(version, choice.model, len(users))


def provenance(version: Version, model: str, rows: int) -> Arrays:
    """Every answer names its model and version."""
    return {"model": np.full(rows, model, object), "version": np.full(rows, version.manifest.version, object)}
