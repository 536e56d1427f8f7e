"""Why each item is on a list."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tasteflow.data.histories import Histories
from tasteflow.ranking.top_n import Lists
from tasteflow.serving.version import Choice, Version

_CITED = 3


def give_reasons(version: Version, choice: Choice, users: Histories, lists: Lists) -> NDArray[Any]:
    """For each filled place: the user's own ratings that add most to its score, or that it is a fallback."""
    model, scale, reasons = version.model(choice.model), version.manifest.scales[0], []
    label = version.items.label
    for row, filled in enumerate(lists.filled.sum(axis=1).tolist()):
        user, items = users.block(slice(row, row + 1)), lists.items[row, ~np.isnan(lists.scores[row])]
        if len(items):
            shares = model.explain(user, items, choice.target)
            strongest = (-shares).argsort(kind="stable")[:, :_CITED]
            helps = (shares > 0).sum(axis=1).tolist()
            given = scale.report(user.ratings[strongest, 0]).round(2).tolist()
            for cites, ratings, count in zip(user.items[strongest].tolist(), given, helps, strict=True):
                cited = [f"{label(item)} ({rating:g})" for item, rating in zip(cites[:count], ratings, strict=False)]
                reasons.append("you rated " + ", ".join(cited) if cited else model.general_reason)
        why = "no evidence from your ratings" if len(user.items) else "no ratings yet"
        reasons += [f"fallback: most rated, {why}"] * (filled - len(items))
    return np.array(reasons, object)
