"""Lists that may hold what a user already has: their own items join the candidates, with signals of their own."""

from dataclasses import replace

import numpy as np

from tasteflow.data.histories import Histories
from tasteflow.kernels.arrays import Floats, Mask
from tasteflow.models.hybrid.shortlist import Shortlist
from tasteflow.models.hybrid.signals import Signals

FIXED_FOR_REPEATS = {
    "usual": 1.0,
    "usual_if_own": 0.0,
    "own": 1.0,
    "own_count": 0.1,
    "own_occasions": 0.7,
    "own_age": -0.3,
}
"""`usual` is the log score from the blend for returning users."""

_MOST_OWN = 100


def with_own_items(shortlist: Shortlist, signals: Signals) -> tuple[Shortlist, Floats]:
    """With the likeliest of the items that each user has and did not dislike; and users × own signals × candidates."""
    users = shortlist.users.where(shortlist.inputs.approval > 0)
    values = _own_signals(users, float(signals.arrays["now"][0]), float(signals.arrays["period"][0]))
    order = np.lexsort((-np.array(list(FIXED_FOR_REPEATS.values())[2:]) @ values, users.rows))
    places = np.arange(len(order)) - users.starts[users.rows]
    rows, entries = users.rows[places < _MOST_OWN], order[places < _MOST_OWN]
    columns = shortlist.filled.sum(axis=1)[rows] + places[places < _MOST_OWN]

    more = [(0, 0), (0, min(_MOST_OWN, shortlist.items.shape[1]))]
    items, filled = np.pad(shortlist.items, more), np.pad(shortlist.filled, more)
    items[rows, columns], filled[rows, columns] = users.items[entries], True
    own = np.zeros((len(users), len(values), items.shape[1]), np.float32)
    own[rows, :, columns] = values.T[entries]
    return replace(shortlist, items=items, filled=filled, introduced=np.pad(shortlist.introduced, more)), own


def repeat_signals(usual: Floats, own: Floats, filled: Mask) -> Floats:
    """In the order of FIXED_FOR_REPEATS."""
    below_best = (usual - usual.max(axis=1, keepdims=True, where=filled, initial=-1e3))[:, None]
    return np.concatenate([below_best, below_best * own[:, :1], own], axis=1)


def _own_signals(users: Histories, now: float, period: float) -> Floats:
    """For each entry: 1, its count, how often the user came to it, and the periods since they last did."""
    last = users.known_times if users.last_times is None else users.last_times
    ones = np.ones(len(last))
    counts, occasions = (ones if each is None else np.maximum(each, 1) for each in (users.events, users.occasions))
    age = np.nan_to_num(np.maximum(now - last, 0) / period) if period else 0 * ones
    return np.stack([ones, np.log(counts), np.log(occasions), np.log1p(age)]).astype(np.float32)
