"""Why each item is on a list. A reason is a kind and some of the user's items, and its sentence is made from those."""

from typing import Any, NamedTuple

import numpy as np

from tasteflow.data.histories import Histories
from tasteflow.data.scale import HIGHEST, LIKED, LOWEST
from tasteflow.data.weights import Target, mixed
from tasteflow.kernels.arrays import Arrays, Mask
from tasteflow.models.base import ReasonKind
from tasteflow.ranking.top_n import Lists
from tasteflow.serving.version import Choice, Version

_CITED = 3
_WORDS: dict[ReasonKind, str] = {
    "your-ratings": "you rated",
    "trending": "liked by others lately",
    "most-rated": "most rated",
    "often-tried": "often tried by others",
    "highly-rated": "rated highly by others",
    "popular-and-liked": "popular and well liked",
}


class Reason(NamedTuple):
    kind: ReasonKind
    items: list[dict[str, Any]]
    """Each has an `item`, a `name` and the user's `rating`. The one that counted most is first."""
    fallback: str | None = None
    """Why the model had nothing to go on."""

    @property
    def sentence(self) -> str:
        if self.fallback:
            return f"fallback: {_WORDS[self.kind]}, {self.fallback}"
        cited = ", ".join(f"{each['name'] or each['item']} ({each['rating']:g})" for each in self.items)
        return f"{_WORDS[self.kind]} {cited}".rstrip()


def reason_columns(version: Version, choice: Choice, users: Histories, lists: Lists) -> Arrays:
    """A row for each filled place."""
    reasons = [
        reason
        for row, filled in enumerate(lists.filled.sum(axis=1).tolist())
        for reason in _reasons(version, choice, users.block(slice(row, row + 1)), lists, row, filled)
    ]
    return {
        "reason": np.array([reason.sentence for reason in reasons], object),
        "reason_kind": np.array([reason.kind for reason in reasons], object),
        "reason_items": np.fromiter((reason.items for reason in reasons), object, len(reasons)),
    }


def _reasons(version: Version, choice: Choice, user: Histories, lists: Lists, row: int, filled: int) -> list[Reason]:
    model, items, reasons = version.model(choice.model), lists.items[row, ~np.isnan(lists.scores[row])], []
    if len(items):
        shares = model.explain(user, items, choice.target) * _citable(user, choice.target)
        strongest = (-shares).argsort(kind="stable")[:, :_CITED]
        given = version.manifest.scales[0].report(user.ratings[strongest, 0]).round(2).tolist()
        ids, names = version.items.texts, version.items.names
        for cites, ratings, count in zip(user.items[strongest].tolist(), given, (shares > 0).sum(axis=1), strict=True):
            cited = [
                {"item": ids[item], "name": names[item], "rating": rating}
                for item, rating in zip(cites[:count], ratings, strict=False)
            ]
            reasons.append(Reason("your-ratings" if cited else model.general_reason, cited))
    why = "no evidence from your ratings" if len(user.items) else "no ratings yet"
    return reasons + [
        Reason(model.fallback_reason or version.fallback_reason, [], why) for _ in range(len(items), filled)
    ]


def _citable(user: Histories, target: Target) -> Mask:
    """Liked, or else above the middle of the scale and no worse than the user's usual; under their weights too."""
    ratings = np.minimum(user.ratings[:, 0], mixed(user.ratings, target))
    least = min(LIKED, max((LOWEST + HIGHEST) / 2 + 1e-3, float(ratings.mean()) - 1e-3))
    return np.greater_equal(ratings, least)
