"""The first stage of `hybrid`: fixed, cheap scores that pick each user's candidates from the whole catalogue."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tasteflow.data.histories import Histories
from tasteflow.data.weights import Target
from tasteflow.kernels.arrays import Floats, Ints, Mask
from tasteflow.kernels.graph import Graph
from tasteflow.kernels.jit import kernel
from tasteflow.kernels.lazy import lazy_property
from tasteflow.models.hybrid.newcomers import newcomer_for
from tasteflow.models.hybrid.signals import LAST, LATEST, Inputs, Signals
from tasteflow.ranking.tiles import Tile, user_blocks
from tasteflow.ranking.top_n import NO_ITEM, by_popularity, rank

_CANDIDATES, _CANDIDATES_WITH_SEQUELS = 100, 128
_FOLLOWERS, _LOOKALIKES = 32, 12
"""Leads, which take the last places: what follows the user's last items, and what is like their latest ones."""
_BISECTIONS = 7
_LIKING = 0.6
"""What a point of an item's usual rating adds to the log of its score."""
_TILT_SHARE, _MOST_TILT = 0.5, 1.5
"""The blend's log scores spread about twice as widely as these do, so the weights count half here, up to a limit."""


@dataclass(frozen=True)
class Shortlist:
    inputs: Inputs
    items: Ints
    """Users × candidates. A place that is not `filled` holds item 0, and comes after those that are."""
    filled: Mask
    leads: Mask
    introduced: Mask
    """At most one place in a row: see newcomers.py."""
    bounds: Floats
    """No item that missed a user's shortlist has a higher score."""

    @property
    def users(self) -> Histories:
        return self.inputs.users


class Shortlister:
    """score(u,i) = (ease(u,i) / u's strongest + standing(i)) · exp(liking · i's usual rating + the weights' tilt)."""

    def __init__(self, signals: Signals, target: Target, tilt: Floats) -> None:
        self.signals, self._ease, self._standing = signals, signals.ease, signals.arrays["standing"]
        self._width = _CANDIDATES_WITH_SEQUELS if signals.sequels else _CANDIDATES
        usual = signals.usual_ratings
        tilted = np.minimum(usual @ (np.float32(_TILT_SHARE) * tilt), np.float32(_MOST_TILT))
        self.lifts = np.exp(usual @ np.multiply(_LIKING, target.mix, dtype=np.float32) + tilted)
        self._head = self._standing.take(self._ease.head), self.lifts.take(self._ease.head)
        self.most_lift = self.lifts.max()

    def pick(self, users: Histories) -> Shortlist:
        # `rank` takes this object's own fallback, if it comes to need one.
        lists, inputs = rank(self, users, self._width, self._ease.arrays["places"]), self.signals.inputs(users)
        items, leads, introduced = lists.items, np.zeros(lists.items.shape, np.bool_), np.zeros_like(lists.filled)
        signals, has_room = self.signals, lists.filled[:, -1] & (items.shape[1] == self._width)
        # Where the shortlist has room to spare, it holds every item already.
        for graph, sources, keep in self._leads(inputs) if has_room.any() else ():
            found, _ = graph.strongest(sources, len(self.lifts), keep, (users.starts, users.items), items)
            _put_last(items, leads, np.where(has_room[:, None], found, NO_ITEM))
        if signals.features and len(signals.arrays["newcomers"]):
            newcomers = newcomer_for(users, inputs.approval, signals.features, signals.arrays)
            newcomers[users.rows[users.items == newcomers[users.rows]]] = NO_ITEM  # passed with the query
            absent = has_room & (items != newcomers[:, None]).all(axis=1)
            _put_last(items, leads, np.where(absent, newcomers, NO_ITEM)[:, None])
            introduced = (items == newcomers[:, None]) & (items != NO_ITEM)
        bounds = np.fmin.reduce(lists.scores, axis=1, where=~leads, initial=np.inf)
        bounds[np.isinf(bounds)] = self.most_lift
        return Shortlist(inputs, np.maximum(items, 0).astype(np.uint32), lists.filled, leads, introduced, bounds)

    def _leads(self, inputs: Inputs) -> Iterator[tuple[Graph, Graph, int]]:
        """Links, each user's way into them, and how many of their ends to take."""
        signals, users = self.signals, inputs.users
        if signals.sequels:
            yield signals.sequels.further, Graph(users.starts, users.items, inputs.values[:, LAST].copy()), _FOLLOWERS
        if signals.features:
            profiles = signals.features.profiles(users.pairs, inputs.values[:, LATEST].copy())
            yield Graph.stored(signals.arrays, "by_feature"), profiles, _LOOKALIKES

    @lazy_property
    def fallback(self) -> Ints:
        return by_popularity(self._standing * self.lifts)

    def tiles(self, users: Histories, floors: Floats, keep: int | None = None) -> Iterator[Tile]:
        """Of the head, little more than each user's best `keep` are offered."""
        ease = self._ease
        for rows, block in user_blocks(users, len(ease.head)):
            inputs = ease.inputs(block)
            scores = ease.head_sums(block, inputs)
            strongest = _score_head(
                scores, block.starts, block.items, ease.arrays["places"], *self._head, keep or self._width
            )
            yield Tile(rows, ease.head[None], scores)
            # The head holds whatever is popular or trending, so beyond it only the evidence counts.
            pairs, sums = ease.tail_sums(block, inputs, floors[rows] * strongest * (0.999 / self.most_lift))
            if len(sums):
                scores = sums / strongest[owners := pairs.rows] * self.lifts[pairs.items]
                yield Tile(rows[owners], pairs.items[:, None], scores[:, None])


@kernel
def _put_last(items: Ints, leads: Mask, found: Ints) -> None:
    """In place: each row's `found` items take its last places that hold no lead yet."""
    for row in range(len(items)):
        place = items.shape[1] - 1 - leads[row].sum()
        for item in found[row]:
            if item != NO_ITEM:
                items[row, place], leads[row, place] = item, True
                place -= 1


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
