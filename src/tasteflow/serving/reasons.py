"""Why each item is on a list."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tasteflow.histories import Histories
from tasteflow.ranking import Lists
from tasteflow.serving.version import Choice, Version

_CITED = 3


def give_reasons(version: Version, choice: Choice, users: Histories, lists: Lists) -> NDArray[Any]:
    """For each filled place: the user's own ratings that add most to its score, or that it is a fallback."""
    model, scale, reasons = version.model(choice.model), version.manifest.scales[0], []
    for row, filled in enumerate(lists.filled):
        user, scored = users.block(slice(row, row + 1)), ~np.isnan(lists.scores[row])
        if scored.any():
            shares = model.explain(user, lists.items[row, scored], choice.target)
            strongest = np.argsort(-shares, axis=1, kind="stable")[:, :_CITED]
            helps = np.take_along_axis(shares, strongest, axis=1) > 0
            given = scale.report(user.ratings[strongest, 0]).round(2).tolist()
            for items, ratings, count in zip(user.items[strongest].tolist(), given, helps.sum(axis=1), strict=True):
                cited = [f"{version.items.label(items[at])} ({ratings[at]:g})" for at in range(count)]
                reasons.append("you rated " + ", ".join(cited) if cited else model.general_reason)
        why = "no evidence from your ratings" if len(user.items) else "no ratings yet"
        reasons += [f"fallback: most rated, {why}"] * int((filled & ~scored).sum())
    return np.array(reasons, object)
