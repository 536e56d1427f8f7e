"""Learning `hybrid`'s blend: a softmax regression of what each user liked next on their candidates' signals.

The loss is convex, so the same data gives the same blend, and a night's new ratings move it little. A penalty pulls it
towards a fixed blend, which is all that is left of it when there is little data.
"""

from collections.abc import Iterable
from functools import partial

import numpy as np

from tasteflow.data.histories import pair_keys
from tasteflow.kernels.arrays import Arrays, Floats, Mask, even_blocks, find_sorted, joined
from tasteflow.models.base import Outcome
from tasteflow.models.hybrid.shortlist import Shortlister
from tasteflow.models.hybrid.signals import NAMES, Signals

_NONE = dict.fromkeys(NAMES, 0.0)
FIXED = _NONE | {
    "kin_if_light": 1.0,
    "kin_if_heavy": 1.3,
    "kin_of_dislikes": -1.0,
    "kin_of_favourites": 0.2,
    "kin_of_latest": 0.2,
    "close_kin": 0.3,
    "follows": 0.1,
    "low_rating": 1.0,
    "high_rating": 0.6,
    "popularity": 0.2,
    "liked_share": 0.2,
    "trend": 0.4,
    "slow_trend": 0.2,
    "age_if_late": 0.4,
}
FIXED_FOR_VISITORS = _NONE | {
    "popularity": 1.0,
    "trend": 1.0,
    "liked_share": 1.0,
    "low_rating": 0.3,
    "high_rating": 0.3,
}

# Whatever the data says, what a user liked counts for its kin, and what they disliked counts against.
# Where everyone follows the trend, a lower bound is a little more accurate, but buries a loved film's sequel.
_LOWEST = {"kin_if_light": 0.9, "kin_if_heavy": 0.9, "kin_of_favourites": 0, "low_rating": 0, "high_rating": 0}
_HIGHEST = {"kin_of_dislikes": -0.5}

_PENALTY = 5.0
_LEARNT_FROM = 64
"""Of each user's candidates. Those further down seldom reach a list, and would pull the blend their way."""
_USERS_PER_BLOCK = 512
_MOST_STEPS = 15


def learn_blends(past: Iterable[Outcome]) -> tuple[dict[str, float], dict[str, float]]:
    """For returning users, and for visitors."""
    blocks: list[Arrays] = []
    for outcome in past:
        blocks += outcome.map_blocks(partial(_examples, outcome), even_blocks(len(outcome.users), _USERS_PER_BLOCK))
    if not blocks:
        return FIXED, FIXED_FOR_VISITORS
    found = joined(blocks)
    returning, visitors = (
        _softmax_regression(found["values"][rows], found["filled"][rows], found["liked"][rows], fixed)
        for rows, fixed in ((found["returning"], FIXED), (~found["returning"], FIXED_FOR_VISITORS))
    )
    return returning, visitors


def _examples(outcome: Outcome, block: slice) -> Arrays:
    """Of the users who liked one of their candidates. The others say nothing about the order."""
    signals: Signals = outcome.model.signals
    liked, target = outcome.liked, outcome.target
    shortlist = Shortlister(signals, target, np.zeros(len(target.mix), np.float32)).pick(outcome.users.block(block))
    keys = pair_keys(np.arange(block.start, block.stop)[:, None], shortlist.items)
    hits = find_sorted(liked.keys, keys)[1] & shortlist.filled
    rows = np.flatnonzero(hits[:, :_LEARNT_FROM].any(axis=1))
    chosen = shortlist.users.take(rows)
    values = signals.describe(chosen, shortlist.items[rows], target)[0]
    # As in nDCG, a user who likes many items counts little more than one who likes a single one.
    weights = np.minimum(np.diff(liked.starts)[block][rows], 10) ** np.float32(-0.75)
    return {
        "values": np.ascontiguousarray(values[:, :, :_LEARNT_FROM]),
        "filled": shortlist.filled[rows, :_LEARNT_FROM],
        "liked": (hits[rows, :_LEARNT_FROM] * weights[:, None]).astype(np.float32),
        "returning": chosen.lengths > 0,
    }


def _softmax_regression(values: Floats, filled: Mask, liked: Floats, fixed: dict[str, float]) -> dict[str, float]:
    """`values` is users × signals × candidates. Newton's method, with each step cut back to the bounds."""
    prior, totals = np.array(list(fixed.values())), liked.sum(axis=1)
    lowest = np.minimum([_LOWEST.get(name, -np.inf) for name in NAMES], prior)
    highest = np.maximum([_HIGHEST.get(name, np.inf) for name in NAMES], prior)

    def loss_at(blend: Floats) -> tuple[float, Floats]:
        logs = np.where(filled, blend.astype(np.float32) @ values, np.float32(-1e4))
        logs -= logs.max(axis=1, keepdims=True)
        logs -= np.log(np.exp(logs).sum(axis=1, keepdims=True))
        return _PENALTY / 2 * np.sum((blend - prior) ** 2) - (liked * logs).sum(dtype=float), np.exp(logs)

    blend, (loss, chances) = prior, loss_at(prior)
    for _ in range(_MOST_STEPS):
        centred = values - values @ chances[:, :, None]
        descent = (centred @ liked[:, :, None]).sum(axis=(0, 2), dtype=float) - _PENALTY * (blend - prior)
        centred *= np.sqrt(chances * totals[:, None])[:, None]
        curvature = (centred @ centred.swapaxes(1, 2)).sum(axis=0, dtype=float) + _PENALTY * np.eye(len(prior))
        free = ~(((blend <= lowest) & (descent < 0)) | ((blend >= highest) & (descent > 0)))
        step = np.zeros(len(prior))
        step[free] = np.linalg.solve(curvature[np.ix_(free, free)], descent[free])
        for length in 0.5 ** np.arange(8):
            tried = np.clip(blend + length * step, lowest, highest)
            if (outcome := loss_at(tried))[0] < loss:
                break
        else:
            break
        blend, gain, (loss, chances) = tried, loss - outcome[0], outcome
        if gain < 0.05:
            break
    return dict(zip(NAMES, blend.round(3).tolist(), strict=True))
