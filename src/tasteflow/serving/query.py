"""One call for lists, as the command line, the Python API and the `recommend` flow make it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from tasteflow.arrays import Arrays
from tasteflow.serving.audience import VISITOR, Audience, NewRatings, RatingsSource
from tasteflow.serving.filters import Filters
from tasteflow.serving.lists import make_lists
from tasteflow.serving.version import Choice, Version
from tasteflow.text import as_id


@dataclass(frozen=True)
class Query:
    users: Sequence[object]
    """None of them means the users in a table of `ratings`, or else one visitor."""
    n: int = 10
    ratings: "RatingsSource | None" = None
    new: bool = False
    filters: Filters = field(default_factory=Filters)
    reasons: bool = True

    def answer(self, version: Version, choice: Choice) -> Arrays:
        users, ratings = list(dict.fromkeys(map(as_id, self.users))), None
        if self.ratings is not None:
            ratings = NewRatings.read(version, self.ratings, users or [VISITOR])
            users = users or sorted(set(ratings.users))
        # {item: rating} is plainly about the user named, even if none of its items is known.
        audience = Audience.of(version, users or [VISITOR], ratings, self.new or isinstance(self.ratings, dict))
        return make_lists(version, choice, audience, self.n, self.filters.allowed(version), self.reasons)
