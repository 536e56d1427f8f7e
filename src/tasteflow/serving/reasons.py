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
    "best-left": "the best of what is left",
}
_LEAST_STANDING = 0.01
"""Of the leading item's. A narrow filter can list an item with less, and it must not be called trending or popular."""


class Reason(NamedTuple):
    kind: ReasonKind
    items: list[dict[str, Any]]
    """Each has an `item`, a `name` and the user's `rating`. The one that counted most is first."""
    fallback: str | None = None
    """Why the model had nothing to go on."""

    @property
    def sentence(self) -> str:
        words = _WORDS.get(self.kind, self.kind)  # another package's model may have a kind of its own
        if self.fallback:
            return f"fallback: {words}, {self.fallback}"
        cited = ", ".join([f"{each['name'] or each['item']} ({each['rating']:g})" for each in self.items])
        return f"{words} {cited}".rstrip()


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
    model, items = version.model(choice.model), lists.items[row, ~np.isnan(lists.scores[row])]
    reasons: list[Reason] = []
    if len(items):
        shares = model.explain(user, items, choice.target) * _citable(user, choice.target)
        strongest = (-shares).argsort(kind="stable")[:, :_CITED]
        given = version.manifest.scales[0].report(user.ratings[strongest, 0]).round(2).tolist()
        ids, names = version.items.texts, version.items.names
        counts = (shares > 0).sum(axis=1).tolist()
        for cites, ratings, count in zip(user.items[strongest].tolist(), given, counts, strict=True):
            cited = [
                {"item": ids[item], "name": names[item], "rating": rating}
                for item, rating in zip(cites[:count], ratings, strict=False)
            ]
            kind = "your-ratings" if cited else _general(version, model.general_reason, items[len(reasons)])
            reasons.append(Reason(kind, cited))
    why = "as your ratings point to nothing more" if len(user.items) else "as you have rated nothing yet"
    kind = model.fallback_reason or version.fallback_reason
    return reasons + [Reason(_general(version, kind, item), [], why) for item in lists.items[row, len(items) : filled]]


def _general(version: Version, kind: ReasonKind, item: int) -> ReasonKind:
    if kind not in ("trending", "popular-and-liked"):
        return kind
    return kind if version.standing[item] >= _LEAST_STANDING * version.standing[version.fallback[0]] else "best-left"


def _citable(user: Histories, target: Target) -> Mask:
    """Liked, or else above the middle of the scale and no worse than the user's usual; under their weights too."""
    ratings = np.minimum(user.ratings[:, 0], mixed(user.ratings, target))
    least = min(LIKED, max((LOWEST + HIGHEST) / 2 + 1e-3, float(ratings.sum()) / len(ratings) - 1e-3))
    return np.greater_equal(ratings, least)
