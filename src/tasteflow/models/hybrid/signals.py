"""The signals that `hybrid` blends. Those that need times are 0 without them, so one blend serves any data."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tasteflow.data.histories import Histories, Pairs
from tasteflow.data.scale import LIKED
from tasteflow.data.weights import Target, mixed
from tasteflow.kernels.arrays import Floats, Ints, frozen
from tasteflow.kernels.graph import Graph
from tasteflow.kernels.jit import kernel
from tasteflow.models.base import Rater
from tasteflow.models.ease import Ease

OF_ITEMS = ("popularity", "liked_share", "crowd", "trend", "slow_trend", "age")
"""The same for every user. See fit.py."""
NAMES = (
    "kin_if_light", "kin_if_heavy", "kin_of_dislikes", "kin_of_favourites", "kin_of_latest", "kin_of_rare",
    "close_kin", "kin_of_kin", "follows", "low_rating", "high_rating",
    "popularity_if_heavy", "crowd_if_heavy", "age_if_heavy", "age_if_late", *OF_ITEMS,
)  # fmt: skip

_POPULARITY, _CROWD, _AGE = map(OF_ITEMS.index, ("popularity", "crowd", "age"))

_STEPPING_STONES = 30
"""How many of the best candidates lead on to `kin_of_kin`."""
_HALF_HEAVY = 10
_SOFTNESS = 0.1
"""Evidence counts by its logarithm down to this share of the strongest, and in proportion below it."""


class Signals:
    def __init__(self, arrays: Mapping[str, NDArray[Any]], ease: Ease, rater: Rater[Any]) -> None:
        self.arrays, self.ease, self._rater = arrays, ease, rater
        self.timed = bool(arrays["period"][0])
        self._follows = Graph.stored(arrays, "follows")

    @cached_property
    def usual_ratings(self) -> Floats:
        """Items × rating columns: what a visitor would give."""
        n_items, visitor = self.ease.n_items, Histories.of_visitor(int(self.arrays["columns"][0]))
        predicted = self._rater.predict(visitor, Pairs(np.array([0, n_items]), np.arange(n_items)))
        usual: Floats = (predicted + self.arrays["corrections"][:, None]).astype(np.float32)
        return usual

    def describe(self, users: Histories, items: Ints, target: Target) -> tuple[Floats, Floats]:
        """Users × NAMES × candidates; and the predicted ratings, as users × candidates × rating columns."""
        arrays, items = self.arrays, frozen(items)
        times = users.times if self.timed and users.times is not None else frozen(np.empty(0))
        inputs, lateness = _inputs(
            users.starts, users.items, users.ratings, times, self.ease.inputs(users),
            arrays["commonness"], arrays["first_times"], arrays["period"], arrays["usual_lateness"],
        )  # fmt: skip
        kin = self.ease.sums_among(users.pairs, inputs, items)
        width = min(_STEPPING_STONES, items.shape[1])
        stones = Pairs(np.arange(len(users) + 1) * width, items[:, :width].ravel())
        further = self.ease.sums_among(stones, np.maximum(kin[0, :, :width], 0).reshape(-1, 1), items)[0]
        follows = self._follows.sums_among(users.starts, users.items, inputs[:, _LATEST].copy(), items)
        evidence = np.log(_relative(kin, further, follows))

        pairs = Pairs(np.arange(len(users) + 1) * items.shape[1], items.ravel())
        ratings = (
            self._rater.predict(users, pairs).astype(np.float32, copy=False).reshape(*items.shape, len(target.mix))
        )
        rating = mixed(ratings, target) + arrays["corrections"].take(items)
        return _assemble(evidence, rating, arrays["item_signals"], items, users.lengths, lateness), ratings


# The columns of a history's inputs, and so the layers of the evidence that they give, which has three more.
_LIKED, _DISLIKED, _FAVOURITE, _LATEST, _COMMON, _CLOSE, _FURTHER, _FOLLOWS = range(8)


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
    """What each rating passes on to its item's kin; and how long after their release each user comes to items."""
    inputs, lateness = np.empty((len(items), _CLOSE), np.float32), np.zeros(len(starts) - 1, np.float32)
    for user in range(len(lateness)):
        first, last = starts[user], starts[user + 1]
        mean = (ratings[first:last, 0].sum() + 3 * LIKED) / (last - first + 3)
        # A rating with no time is the oldest. One passed with the query is infinitely new.
        own = np.where(np.isnan(times[first:last]), -np.inf, times[first:last])
        in_order = np.sort(own)
        for at in range(first, last):
            liked, later = max(approval[at], np.float32(0)), 0
            if len(times):
                time = own[at - first]
                later = len(own) - int(np.searchsorted(in_order, time, side="right"))
                if np.isfinite(time):
                    waited = np.log1p(max(time - first_times[items[at]], 0) / period[0])
                    lateness[user] += (waited - usual_lateness[0]) / (last - first + 2)
            inputs[at, _LIKED], inputs[at, _DISLIKED] = liked, liked - approval[at]
            inputs[at, _FAVOURITE], inputs[at, _LATEST] = liked * (ratings[at, 0] - mean), liked / (1 + later / 3)
            inputs[at, _COMMON] = liked * commonness[items[at]]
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
    """In the order of NAMES. Variants of the evidence are differences from it, so that its own sign can be held."""
    n_users, width = items.shape
    values, one, zero = np.empty((n_users, len(NAMES), width), np.float32), np.float32(1), np.float32(0)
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
                evidence[_LATEST, user, at] - kin,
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
