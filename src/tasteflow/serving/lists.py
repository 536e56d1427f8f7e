"""Users' lists, as columns: the same for one query and for an export."""

import numpy as np

from tasteflow.arrays import Arrays, Mask, starts_of
from tasteflow.errors import InputError
from tasteflow.histories import Pairs
from tasteflow.ranking import rank
from tasteflow.serving.audience import Audience
from tasteflow.serving.ratings import rating_columns
from tasteflow.serving.reasons import give_reasons
from tasteflow.serving.version import Choice, Version


def require_length(n: int) -> None:
    if not isinstance(n, int | np.integer) or n < 1:
        raise InputError(f"A list needs at least one place, and n is {n!r}.")


def make_lists(
    version: Version, choice: Choice, audience: Audience, n: int, allowed: Mask | None = None, reasons: bool = False
) -> Arrays:
    """A row for each place in each user's list."""
    require_length(n)
    histories = audience.histories
    lists = rank(version.scorer(choice), histories, n, version.fallback, audience.excluded, allowed)
    rows, places = np.nonzero(lists.filled)
    items, scores = lists.items[rows, places], lists.scores[rows, places].astype(float)
    if version.model(choice.model).scores_are_ratings:
        scores = version.manifest.scales[0].to_user(scores)
    return {
        "user": audience.ids[rows],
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
