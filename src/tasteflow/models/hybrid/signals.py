"""The signals that `hybrid` blends. Those that need times or features are 0 without, so one blend serves any data."""

from collections.abc import Mapping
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
from tasteflow.kernels.lazy import lazy_property
from tasteflow.models.base import Rater
from tasteflow.models.ease import Ease
from tasteflow.models.hybrid.embedding import closeness
from tasteflow.models.hybrid.following import Sequels

OF_ITEMS = ("popularity", "liked_share", "crowd", "trend", "slow_trend", "age", "repeat_trend", "new")
"""The same for every user. See fit.py."""
NAMES = (
    "kin_if_light", "kin_if_heavy", "kin_of_dislikes", "kin_of_favourites", "kin_of_latest", "kin_of_rare",
    "close_kin", "kin_of_kin", "follows", "low_rating", "high_rating",
    "popularity_if_heavy", "crowd_if_heavy", "age_if_heavy", "age_if_late", *OF_ITEMS,
    "follows_last", "follows_directly", "follows_followers", "follows_often", "follows_latest",
    "likeness", "likeness_to_last", "likeness_if_rare", "closeness", "closeness_to_last", "closeness_by_fans",
)  # fmt: skip
_RATING, _OF_ITEMS, _ONE = NAMES.index("low_rating"), NAMES.index(OF_ITEMS[0]), np.float32(1)
_SEQUELS, _LIKENESS, _CLOSENESS = map(NAMES.index, ("follows_last", "likeness", "closeness"))
_POPULARITY, _CROWD, _AGE = map(OF_ITEMS.index, ("popularity", "crowd", "age"))

_STEPPING_STONES = 30
"""How many of the best candidates lead on to `kin_of_kin`."""
_HALF_HEAVY = 10
_SOFTNESS = 0.1
"""Evidence counts by its logarithm down to this share of the strongest, and in proportion below it."""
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
        self.follows, self.sequels = (
            Graph.stored(self.arrays, "follows"),
            Sequels(self.arrays) if "onward" in arrays else None,
        )

    @lazy_property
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
        if self.sequels:
            follows, sequels = self.sequels.describe(users, last, latest, items)
        else:
            follows = self.follows.sums_among(users.starts, users.items, latest, items)
        evidence = np.log(_relative(kin, further, follows))

        pairs = Pairs(np.arange(len(users) + 1) * items.shape[1], items.ravel())
        ratings = self._predict(users, pairs).astype(np.float32, copy=False).reshape(*items.shape, len(target.mix))
        rating = mixed(ratings, target) + arrays["corrections"].take(items)
        values = _assemble(evidence, rating, arrays["item_signals"], items, users.lengths, inputs.lateness)

        if self.sequels:
            values[:, _SEQUELS:_LIKENESS] = sequels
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
        order, start, end = np.argsort(own), 0, 0 if len(times) else last - first
        for place in range(last - first):
            at = first + (order[place] if len(times) else place)
            if place == end:  # those with the same time, as in one basket
                start = place
                while end < len(own) and own[order[end]] == own[order[place]]:
                    end += 1
            liked, later, level = max(approval[at], np.float32(0)), last - first - end, end - start
            if len(times) and np.isfinite(times[at]):
                waited = np.log1p(max(times[at] - first_times[items[at]], 0) / period[0])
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
    values, zero = np.empty((n_users, len(NAMES), width), np.float32), np.float32(0)
    for user in range(n_users):
        heavy, own = np.float32(lengths[user] / (lengths[user] + _HALF_HEAVY)), values[user]
        activity, kin = np.float32(np.log1p(lengths[user]) - 2), evidence[_LIKED, user]
        for at in range(width):
            for signal in range(len(OF_ITEMS)):
                own[_OF_ITEMS + signal, at] = item_signals[items[user, at], signal]
        # Each of the others is a multiple of one row, plus a multiple of the kin.
        rows = (
            (kin, zero, _ONE - heavy),
            (kin, zero, heavy),
            (evidence[_DISLIKED, user], _ONE, zero),
            (evidence[_FAVOURITE, user], _ONE, zero),
            (evidence[LATEST, user], _ONE, -_ONE),
            (evidence[_COMMON, user], -_ONE, _ONE),
            (evidence[_CLOSE, user], _ONE, -_ONE),
            (evidence[_FURTHER, user], _ONE, zero),
            (evidence[_FOLLOWS, user], _ONE, zero),
            (own[_OF_ITEMS + _POPULARITY], activity, zero),
            (own[_OF_ITEMS + _CROWD], activity, zero),
            (own[_OF_ITEMS + _AGE], activity, zero),
            (own[_OF_ITEMS + _AGE], lateness[user], zero),
        )
        for signal in range(len(rows)):
            (row, times, of_kin), to = rows[signal], own[signal + 2 * (signal >= _RATING)]
            for at in range(width):
                to[at] = times * row[at] + of_kin * kin[at]
        for at in range(width):
            rating = ratings[user, at] - np.float32(LIKED)
            own[_RATING, at], own[_RATING + 1, at] = min(rating, zero), max(rating, zero)
        own[_SEQUELS:] = 0
    return values
