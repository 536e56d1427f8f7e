"""Why each item is on a list. A reason is a kind and some of the user's items, and its sentence is made from those."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from tasteflow.data.histories import Histories
from tasteflow.data.scale import LIKED, MIDDLE
from tasteflow.data.weights import Target, mixed
from tasteflow.kernels.arrays import Arrays, Floats, Mask
from tasteflow.models.base import ReasonKind
from tasteflow.ranking.top_n import Lists
from tasteflow.serving.version import Choice, Version

_CITED = 3
_WORDS: dict[ReasonKind, str] = {
    "new-item": "new to the catalogue",
    "trending": "liked by others lately",
    "most-rated": "most rated",
    "often-tried": "often tried by others",
    "highly-rated": "rated highly by others",
    "popular-and-liked": "popular and well liked",
    "best-left": "the best of what is left",
}
_WORDS_FOR_EVENTS: dict[ReasonKind, str] = _WORDS | {
    "trending": "bought by others lately",
    "most-rated": "most bought",
    "often-tried": "often bought by others",
    "popular-and-liked": "often bought by others",
}
_LEAST_STANDING = 0.01
"""Of the leading item's. A narrow filter can list an item with less, and it must not be called trending or popular."""


class Reason(NamedTuple):
    kind: ReasonKind
    items: list[dict[str, Any]]
    """Each has an `item`, a `name` and the user's `rating`, or None for an event. What counted most is first."""
    fallback: str | None = None
    """Why the model had nothing to go on."""

    def sentence(self, words: Mapping[ReasonKind, str]) -> str:
        rated = ", ".join(
            [
                f"{each['name'] or each['item']} ({each['rating']:g})"
                for each in self.items
                if each["rating"] is not None
            ]
        )
        bought = ", ".join([each["name"] or each["item"] for each in self.items if each["rating"] is None])
        if self.kind == "again":
            return f"you rated it {self.items[0]['rating']:g}" if rated else "you bought it before"
        if self.items and self.kind in ("resembles", "new-item"):
            which = [f"{cited}, which you {did}" for cited, did in ((rated, "rated"), (bought, "bought")) if cited]
            return f"{'new, and ' * (self.kind == 'new-item')}like {', and '.join(which)}"
        if self.items:
            return " and ".join(
                [f"you {did} {cited}" for cited, did in ((rated, "rated"), (bought, "bought")) if cited]
            )
        said = words.get(self.kind, self.kind)  # another package's model may have a kind of its own
        return f"fallback: {said}, {self.fallback}" if self.fallback else said


def reason_columns(version: Version, choice: Choice, users: Histories, lists: Lists) -> Arrays:
    """A row for each filled place."""
    reasons = [
        reason
        for row, filled in enumerate(lists.filled.sum(axis=1).tolist())
        for reason in _reasons(version, choice, users.block(slice(row, row + 1)), lists, row, filled)
    ]
    words = _WORDS_FOR_EVENTS if version.manifest.feedback == "events" else _WORDS
    return {
        "reason": np.array([reason.sentence(words) for reason in reasons], object),
        "reason_kind": np.array([reason.kind for reason in reasons], object),
        "reason_items": np.fromiter((reason.items for reason in reasons), object, len(reasons)),
    }


def _reasons(version: Version, choice: Choice, user: Histories, lists: Lists, row: int, filled: int) -> list[Reason]:
    model, items = version.model(choice.model), lists.items[row, ~np.isnan(lists.scores[row])]
    own, user, reasons = user, model.reads(user), list[Reason]()
    if len(items):
        citable = _citable(user, choice.target)
        cited = _cited(version, user, model.explain(user, items, choice.target) * citable)
        if unexplained := [place for place, each in enumerate(cited) if not each]:
            alike = _cited(version, user, model.resemblances(user, items[unexplained]) * citable)
            by_likeness = dict(zip(unexplained, alike, strict=True))
        for place, item in enumerate(items.tolist()):
            if cited[place]:
                rated = any(each["rating"] is not None for each in cited[place])
                reasons.append(Reason("your-ratings" if rated else "your-events", cited[place]))
            elif by_likeness[place]:
                reasons.append(Reason("resembles" if version.counts[item] else "new-item", by_likeness[place]))
            else:
                reasons.append(Reason(_general(version, model.general_reason, item), []))

    of_events = version.manifest.feedback == "events"
    why = f"as you have {'bought' if of_events else 'rated'} nothing yet"
    if len(user.items):
        why = f"as your {'purchases' if of_events else 'ratings'} point to nothing more"
    kind = model.fallback_reason or version.fallback_reason
    reasons += [Reason(_general(version, kind, item), [], why) for item in lists.items[row, len(items) : filled]]
    if choice.repeats and len(own.items):
        had = (lists.items[row, :filled, None] == own.items) & _citable(own, choice.target)
        again = _cited(version, own, had.astype(np.float32))
        reasons = [Reason("again", each) if each else reason for reason, each in zip(reasons, again, strict=True)]
    return reasons


def _cited(version: Version, user: Histories, shares: Floats) -> list[list[dict[str, Any]]]:
    """For each row of `shares`, the user's items that have the greatest, if those are positive."""
    strongest, ids, names = (-shares).argsort(kind="stable")[:, :_CITED], version.items.texts, version.items.names
    given = version.manifest.scales[0].report(user.ratings[strongest, 0]).round(2)
    ratings = (given if user.events is None else np.where(user.is_event[strongest], None, given)).tolist()  # type: ignore[call-overload]
    return [
        [
            {"item": ids[item], "name": names[item], "rating": rating}
            for item, rating in zip(items[:count], own, strict=False)
        ]
        for items, own, count in zip(
            user.items[strongest].tolist(), ratings, (shares > 0).sum(axis=1).tolist(), strict=True
        )
    ]


def _general(version: Version, kind: ReasonKind, item: int) -> ReasonKind:
    if not version.counts[item]:
        return "new-item"
    if kind not in ("trending", "popular-and-liked"):
        return kind
    return kind if version.standing[item] >= _LEAST_STANDING * version.standing[version.fallback[0]] else "best-left"


def _citable(user: Histories, target: Target) -> Mask:
    """Liked, or else above the middle of the scale and no worse than the user's usual; under their weights too."""
    ratings = np.minimum(user.ratings[:, 0], mixed(user.ratings, target))
    least = min(LIKED, max(MIDDLE + 1e-3, float(ratings.sum()) / len(ratings) - 1e-3))
    return np.greater_equal(ratings, least)
