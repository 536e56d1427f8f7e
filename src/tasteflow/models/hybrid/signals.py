"""The signals that `hybrid` blends. Those that need times or features are 0 without, so one blend serves any data."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tasteflow.data.features import ItemFeatures
from tasteflow.data.feedback import EVENT_RATING
from tasteflow.data.histories import Histories, Pairs
from tasteflow.data.scale import LIKED
from tasteflow.data.weights import Target, mixed
from tasteflow.kernels.arrays import Floats, Ints, frozen
from tasteflow.kernels.graph import Graph
from tasteflow.kernels.jit import kernel
from tasteflow.models.base import Rater
from tasteflow.models.ease import Ease
from tasteflow.models.hybrid.embedding import closeness

OF_ITEMS = ("popularity", "liked_share", "crowd", "trend", "slow_trend", "age", "repeat_trend", "new")
"""The same for every user. See fit.py."""
NAMES = (
    "kin_if_light", "kin_if_heavy", "kin_of_dislikes", "kin_of_favourites", "kin_of_latest", "kin_of_rare",
    "close_kin", "kin_of_kin", "follows", "low_rating", "high_rating",
    "popularity_if_heavy", "crowd_if_heavy", "age_if_heavy", "age_if_late", *OF_ITEMS,
    "follows_last", "follows_directly", "follows_followers", "follows_often", "follows_latest",
    "likeness", "likeness_to_last", "likeness_if_rare", "closeness", "closeness_to_last", "closeness_by_fans",
)  # fmt: skip
_SEQUELS, _LIKENESS, _CLOSENESS = map(NAMES.index, ("follows_last", "likeness", "closeness"))
_POPULARITY, _CROWD, _AGE = map(OF_ITEMS.index, ("popularity", "crowd", "age"))

_STEPPING_STONES = 30
"""How many of the best candidates lead on to `kin_of_kin`."""
_HALF_HEAVY = 10
_SOFTNESS = 0.1
"""Evidence counts by its logarithm down to this share of the strongest, and in proportion below it."""
_USUAL_SHARE = np.float32(0.02)
"""Of what follows an item. Below this a share counts in proportion, and above it by its logarithm."""
_LAST_FEW = 10

# The first five columns of a history's inputs give the same layers of evidence, which has three more.
_LIKED, _DISLIKED, _FAVOURITE, LATEST, _COMMON, _CLOSE, _FURTHER, _FOLLOWS = range(8)
LAST = _COMMON + 1


class Inputs(NamedTuple):
    """What each entry of some histories passes on to its item's kin."""

    users: Histories
    approval: Floats
    values: Floats
    lateness: Floats
    """For each user: how long after their release they come to items."""


class Signals:
    def __init__(self, arrays: Mapping[str, NDArray[Any]], ease: Ease, rater: Rater[Any] | None) -> None:
        self.arrays, self.ease, self._rater = {name: frozen(each) for name, each in arrays.items()}, ease, rater
        self.timed, self.features = bool(arrays["period"][0]), ItemFeatures.stored(self.arrays)
        self.follows, self.has_sequels = Graph.stored(self.arrays, "follows"), "onward" in arrays
        if self.has_sequels:
            self._next, self.further = Graph.stored(self.arrays, "next"), Graph.stored(self.arrays, "further")

    @cached_property
    def usual_ratings(self) -> Floats:
        """Items × rating columns: what a visitor would give."""
        n_items, visitor = self.ease.n_items, Histories.of_visitor(int(self.arrays["columns"][0]))
        predicted = self._predict(visitor, Pairs(np.array([0, n_items]), np.arange(n_items)))
        usual: Floats = (predicted + self.arrays["corrections"][:, None]).astype(np.float32)
        return usual

    def inputs(self, users: Histories) -> Inputs:
        arrays, approval = self.arrays, self.ease.inputs(users)
        times = users.times if self.timed and users.times is not None else frozen(np.empty(0))
        return Inputs(users, approval, *_inputs(
            users.starts, users.items, users.ratings, times, approval,
            arrays["commonness"], arrays["first_times"], arrays["period"], arrays["usual_lateness"],
        ))  # fmt: skip

    def describe(self, inputs: Inputs, items: Ints, target: Target) -> tuple[Floats, Floats]:
        """Users × NAMES × candidates; and the predicted ratings, as users × candidates × rating columns."""
        arrays, items, users = self.arrays, frozen(items), inputs.users
        latest, last = inputs.values[:, LATEST].copy(), inputs.values[:, LAST].copy()
        kin = self.ease.sums_among(users.pairs, inputs.values[:, :LAST].copy(), items)
        width = min(_STEPPING_STONES, items.shape[1])
        stones = Pairs(np.arange(len(users) + 1) * width, items[:, :width].ravel())
        further = self.ease.sums_among(stones, np.maximum(kin[0, :, :width], 0).reshape(-1, 1), items)[0]
        follows = self.follows.sums_among(users.starts, users.items, latest, items)
        evidence = np.log(_relative(kin, further, follows))

        pairs = Pairs(np.arange(len(users) + 1) * items.shape[1], items.ravel())
        ratings = self._predict(users, pairs).astype(np.float32, copy=False).reshape(*items.shape, len(target.mix))
        rating = mixed(ratings, target) + arrays["corrections"].take(items)
        values = _assemble(evidence, rating, arrays["item_signals"], items, users.lengths, inputs.lateness)

        if self.has_sequels:
            in_shares, in_people = last / _USUAL_SHARE, last * arrays["onward"].take(users.items)
            ways = [(self.follows, in_shares), (self._next, in_shares), (self.further, in_shares)]
            ways += [(self._next, in_people), (self.further, latest / _USUAL_SHARE)]
            shares = np.stack(
                [links.sums_among(users.starts, users.items, each, items) for links, each in ways], axis=1
            )
            values[:, _SEQUELS:_LIKENESS] = np.log(shares + np.sqrt(shares * shares + 1))
        if self.features:
            likeness = values[:, _LIKENESS] = self.features.likeness(users.pairs, inputs.approval, items)
            if self.timed:
                values[:, _LIKENESS + 1] = self.features.likeness(users.pairs, last, items)
            values[:, _LIKENESS + 2] = likeness / arrays["commonness"].take(items) * np.float32(3)
        if "vectors" in arrays:
            values[:, _CLOSENESS] = closeness(arrays["vectors"], users.pairs, latest, items)
            if self.timed:
                values[:, _CLOSENESS + 1] = closeness(arrays["vectors"], users.pairs, last, items)
        if "fans_vectors" in arrays:
            values[:, _CLOSENESS + 2] = closeness(arrays["fans_vectors"], users.pairs, latest, items)
        return values, ratings

    def _predict(self, users: Histories, pairs: Pairs) -> Floats:
        if self._rater is None:
            return np.full((len(pairs.items), 1), EVENT_RATING, np.float32)
        return self._rater.predict(self._rater.reads(users), pairs)


@kernel
def _inputs(
    starts: Ints,
    items: Ints,
    ratings: Floats,
    times: Floats,
    approval: Floats,
    commonness: Floats,
    first_times: Floats,
    period: Floats,
    usual_lateness: Floats,
) -> tuple[Floats, Floats]:
    inputs, lateness = np.empty((len(items), LAST + 1), np.float32), np.zeros(len(starts) - 1, np.float32)
    for user in range(len(lateness)):
        first, last = starts[user], starts[user + 1]
        mean = (ratings[first:last, 0].sum() + 3 * LIKED) / (last - first + 3)
        # A rating with no time is the oldest. One passed with the query is infinitely new.
        own = np.where(np.isnan(times[first:last]), -np.inf, times[first:last])
        in_order = np.sort(own)
        for at in range(first, last):
            liked, later, level = max(approval[at], np.float32(0)), 0, last - first
            if len(times):
                time = own[at - first]
                later = len(own) - int(np.searchsorted(in_order, time, side="right"))
                level = len(own) - later - int(np.searchsorted(in_order, time))  # those in the same basket
                if np.isfinite(time):
                    waited = np.log1p(max(time - first_times[items[at]], 0) / period[0])
                    lateness[user] += (waited - usual_lateness[0]) / (last - first + 2)
            inputs[at, _LIKED], inputs[at, _DISLIKED] = liked, liked - approval[at]
            inputs[at, _FAVOURITE], inputs[at, LATEST] = liked * (ratings[at, 0] - mean), liked / (1 + later / 3)
            inputs[at, _COMMON] = liked * commonness[items[at]]
            inputs[at, LAST] = liked / np.float32((1 + later) ** 2 * np.sqrt(level)) if later < _LAST_FEW else 0
    return inputs, lateness


@kernel
def _relative(kin: Floats, further: Floats, follows: Floats) -> Floats:
    """The layers of evidence, each in units that suit the user, as a long history gives larger sums.

    Each value x is returned as x + √(x² + 1), whose logarithm is arcsinh(x). That takes a tenth of np.arcsinh's time.
    """
    _, n_users, width = kin.shape
    layers = np.empty((_FOLLOWS + 1, n_users, width), np.float32)
    for user in range(n_users):
        liked = np.float32(0)
        for layer in range(len(layers)):
            sums = further[user] if layer == _FURTHER else follows[user] if layer == _FOLLOWS else kin[layer, user]
            row, strongest = layers[layer, user], np.float32(1e-12)
            for place in range(width):
                value = np.sqrt(sums[place]) if layer == _CLOSE else sums[place]
                row[place] = max(value, np.float32(0)) if layer == _DISLIKED else value
                strongest = max(strongest, abs(row[place]))
            liked = strongest if layer == _LIKED else liked
            # These two are measured against the likes, or the faintest would count as much as the strongest.
            least = liked if layer == _FAVOURITE else np.float32(_SOFTNESS) * liked if layer == _DISLIKED else 0
            unit = np.float32(max(np.float32(_SOFTNESS) * strongest, least))
            for place in range(width):
                size = abs(row[place]) / unit
                grown = size + np.sqrt(size * size + np.float32(1))
                row[place] = grown if row[place] > 0 else np.float32(1) / grown
    return layers


@kernel
def _assemble(
    evidence: Floats, ratings: Floats, item_signals: Floats, items: Ints, lengths: Ints, lateness: Floats
) -> Floats:
    """NAMES up to OF_ITEMS. Variants of the evidence are differences from it, so that its own sign can be held."""
    n_users, width = items.shape
    values, one, zero = np.zeros((n_users, len(NAMES), width), np.float32), np.float32(1), np.float32(0)
    for user in range(n_users):
        heavy = np.float32(lengths[user] / (lengths[user] + _HALF_HEAVY))
        activity = np.float32(np.log1p(lengths[user]) - 2)
        for at in range(width):
            kin, rating, item = evidence[_LIKED, user, at], ratings[user, at] - np.float32(LIKED), items[user, at]
            popularity, crowd = item_signals[item, _POPULARITY], item_signals[item, _CROWD]
            age = item_signals[item, _AGE]
            row = (
                kin * (one - heavy),
                kin * heavy,
                evidence[_DISLIKED, user, at],
                evidence[_FAVOURITE, user, at],
                evidence[LATEST, user, at] - kin,
                kin - evidence[_COMMON, user, at],
                evidence[_CLOSE, user, at] - kin,
                evidence[_FURTHER, user, at],
                evidence[_FOLLOWS, user, at],
                min(rating, zero),
                max(rating, zero),
                popularity * activity,
                crowd * activity,
                age * activity,
                age * lateness[user],
            )
            for signal in range(len(row)):
                values[user, signal, at] = row[signal]
            for signal in range(len(OF_ITEMS)):
                values[user, len(row) + signal, at] = item_signals[item, signal]
    return values
