"""The signals that `hybrid` blends. Those that need times are 0 without them, so one blend serves any data."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tasteflow.data.histories import NEW_USER, Histories, Pairs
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
    "close_kin", "kin_of_kin", "follows", "low_rating", "high_rating", *OF_ITEMS,
    "popularity_if_heavy", "crowd_if_heavy", "age_if_heavy", "age_if_late",
)  # fmt: skip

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
        n_items, n_columns = self.ease.n_items, int(self.arrays["columns"][0])
        visitor = Histories(np.zeros(2), np.empty(0), np.empty((0, n_columns)), np.array([NEW_USER]))
        predicted = self._rater.predict(visitor, Pairs(np.array([0, n_items]), np.arange(n_items)))
        usual: Floats = (predicted + self.arrays["corrections"][:, None]).astype(np.float32)
        return usual

    def describe(self, users: Histories, items: Ints, target: Target) -> tuple[Floats, Floats]:
        """For users × candidates: a layer for each of NAMES; and the predicted ratings, with columns last."""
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
        evidence = np.arcsinh(_relative(kin, further, follows))

        pairs = Pairs(np.arange(len(users) + 1) * items.shape[1], items.ravel())
        ratings = self._rater.predict(users, pairs).astype(np.float32).reshape(*items.shape, len(target.mix))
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
    """The layers of evidence, each in units that suit the user, as a long history gives larger sums."""
    _, n_users, width = kin.shape
    layers = np.empty((_FOLLOWS + 1, n_users, width), np.float32)
    for user in range(n_users):
        for place in range(width):
            for layer in range(_CLOSE):
                layers[layer, user, place] = kin[layer, user, place]
            layers[_DISLIKED, user, place] = max(kin[_DISLIKED, user, place], np.float32(0))
            layers[_CLOSE, user, place] = np.sqrt(kin[_CLOSE, user, place])
            layers[_FURTHER, user, place], layers[_FOLLOWS, user, place] = further[user, place], follows[user, place]
        liked = np.float32(0)
        for layer in range(len(layers)):
            row, strongest = layers[layer, user], np.float32(1e-12)
            for value in row:
                strongest = max(strongest, abs(value))
            liked = strongest if layer == _LIKED else liked
            unit = liked if layer == _FAVOURITE else np.float32(_SOFTNESS) * strongest
            unit = max(unit, np.float32(_SOFTNESS) * liked) if layer == _DISLIKED else unit
            for place in range(width):
                row[place] /= unit
    return layers


@kernel
def _assemble(
    evidence: Floats, ratings: Floats, item_signals: Floats, items: Ints, lengths: Ints, lateness: Floats
) -> Floats:
    """In the order of NAMES. Variants of the evidence are differences from it, so that its own sign can be held."""
    n_users, width = items.shape
    values, one, zero = np.empty((len(NAMES), n_users, width), np.float32), np.float32(1), np.float32(0)
    for user in range(n_users):
        heavy = np.float32(lengths[user] / (lengths[user] + _HALF_HEAVY))
        activity = np.float32(np.log1p(lengths[user]) - 2)
        for place in range(width):
            of, rating = evidence[:, user, place], ratings[user, place] - np.float32(LIKED)
            popularity, liked_share, crowd, trend, slow_trend, age = item_signals[items[user, place]]
            kin = of[_LIKED]
            row = (
                kin * (one - heavy), kin * heavy, of[_DISLIKED], of[_FAVOURITE], of[_LATEST] - kin, kin - of[_COMMON],
                of[_CLOSE] - kin, of[_FURTHER], of[_FOLLOWS], min(rating, zero), max(rating, zero),
                popularity, liked_share, crowd, trend, slow_trend, age,
                popularity * activity, crowd * activity, age * activity, age * lateness[user],
            )  # fmt: skip
            for signal in range(len(row)):
                values[signal, user, place] = row[signal]
    return values
