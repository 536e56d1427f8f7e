"""The first stage of `hybrid`: a fixed, cheap score that picks each user's candidates from the whole catalogue."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tasteflow.data.histories import Histories
from tasteflow.data.weights import Target
from tasteflow.kernels.arrays import Floats, Ints, Mask
from tasteflow.kernels.jit import kernel
from tasteflow.models.hybrid.signals import Signals
from tasteflow.ranking.tiles import Tile, user_blocks
from tasteflow.ranking.top_n import by_popularity, rank

_CANDIDATES = 100
_BISECTIONS = 7
_LIKING = 0.6
"""What a point of an item's usual rating adds to the log of its score."""
_TILT_SHARE, _MOST_TILT = 0.5, 1.5
"""The blend's log scores spread about twice as widely as these do, so the weights count half here, up to a limit."""


@dataclass(frozen=True)
class Shortlist:
    users: Histories
    items: Ints
    """Users × candidates, best first. A place that is not `filled` holds item 0."""
    filled: Mask
    scores: Floats


class Shortlister:
    """score(u,i) = (ease(u,i) / u's strongest + standing(i)) · exp(liking · i's usual rating + the weights' tilt)."""

    def __init__(self, signals: Signals, target: Target, tilt: Floats) -> None:
        self._ease, self._standing = signals.ease, signals.arrays["standing"]
        usual = signals.usual_ratings
        tilted = np.minimum(usual @ (np.float32(_TILT_SHARE) * tilt), np.float32(_MOST_TILT))
        self._lifts = np.exp(usual @ np.multiply(_LIKING, target.mix, dtype=np.float32) + tilted)
        self._head = self._standing.take(self._ease.head), self._lifts.take(self._ease.head)
        self._most_lift = self._lifts.max()

    def pick(self, users: Histories) -> Shortlist:
        # `rank` takes this object's own fallback, if it comes to need one.
        lists = rank(self, users, _CANDIDATES, self._ease.arrays["places"])
        return Shortlist(users, np.maximum(lists.items, 0).astype(np.uint32), lists.filled, lists.scores)

    @cached_property
    def fallback(self) -> Ints:
        return by_popularity(self._standing * self._lifts)

    def tiles(self, users: Histories, floors: Floats, keep: int = _CANDIDATES) -> Iterator[Tile]:
        """Of the head, little more than each user's best `keep` are offered."""
        ease = self._ease
        for rows, block in user_blocks(users, len(ease.head)):
            inputs = ease.inputs(block)
            scores = ease.head_sums(block, inputs)
            strongest = _score_head(scores, block.starts, block.items, ease.arrays["places"], *self._head, keep)
            yield Tile(rows, ease.head[None], scores)
            # The head holds whatever is popular or trending, so beyond it only the evidence counts.
            pairs, sums = ease.tail_sums(block, inputs, floors[rows] * strongest * (0.999 / self._most_lift))
            if len(sums):
                scores = sums / strongest[owners := pairs.rows] * self._lifts[pairs.items]
                yield Tile(rows[owners], pairs.items[:, None], scores[:, None])

    def rest(self, shortlist: Shortlist, rows: Ints, ceilings: Floats) -> Iterator[Tile]:
        """What missed these rows' shortlists, scaled to lie below their `ceilings`."""
        last_scores, last_items = shortlist.scores[rows, -1:], shortlist.items[rows, -1:]
        factors = np.float32(0.99) * ceilings[:, None] / last_scores
        floors = np.full(len(rows), -np.inf, np.float32)
        for at, items, scores in self.tiles(shortlist.users.take(rows), floors, keep=len(self._standing)):
            missed = (scores < last_scores[at]) | ((scores == last_scores[at]) & (items > last_items[at]))
            yield Tile(at, items, np.where(missed, scores * factors[at], np.nan))


@kernel
def _score_head(
    sums: Floats, starts: Ints, rated: Ints, places: Ints, standing: Floats, lifts: Floats, keep: int
) -> Floats:
    """In place. Returns each user's strongest evidence, for or against an item that they have not rated."""
    strongest = np.empty(len(sums), np.float32)
    for user in range(len(sums)):
        row = sums[user]
        for item in rated[starts[user] : starts[user + 1]]:
            if places[item] < len(row):
                row[places[item]] = 0
        strongest[user] = max(_greatest_size(row), np.float32(1e-9))
        scale = np.float32(1) / strongest[user]
        for place in range(len(row)):
            row[place] = max(row[place] * scale + standing[place], np.float32(1e-3) * standing[place]) * lifts[place]
        for item in rated[starts[user] : starts[user + 1]]:
            if places[item] < len(row):
                row[places[item]] = 0
        # By bisection, a score that at least `keep` reach. Counting vectorises, and the ranking's heap does not.
        low, high = np.float32(0), _greatest_size(row)
        for _ in range(_BISECTIONS):
            middle, count = np.float32(0.5) * (low + high), np.int32(0)
            for place in range(len(row)):
                count = np.int32(count + np.int32(row[place] > middle))
            low, high = (middle, high) if count >= keep else (low, middle)
        for place in range(len(row)):
            row[place] = row[place] if row[place] > low else np.float32(np.nan)
    return strongest


@kernel
def _greatest_size(values: Floats) -> np.float32:
    """Without its sign, a float orders as its bits do, and the greatest of integers vectorises."""
    bits, top = values.view(np.int32), np.int32(0)
    for place in range(len(bits)):
        top = np.int32(max(top, np.int32(bits[place] & 0x7FFFFFFF)))
    return np.int32(top).view(np.float32)
