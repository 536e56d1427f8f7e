"""Learning `hybrid`'s blend: a softmax regression of what each user liked next on their candidates' signals.

The loss is convex, so the same data gives the same blend, and a night's new ratings move it little. A penalty pulls it
towards a fixed blend, which is all that is left of it when there is little data.
"""

from collections.abc import Iterable, Mapping
from functools import partial
from itertools import chain, islice

import numpy as np

from tasteflow.data.histories import Pairs, pair_keys
from tasteflow.kernels.arrays import Arrays, Floats, Mask, even_blocks, find_sorted
from tasteflow.kernels.partitions import joined
from tasteflow.models.base import Outcome
from tasteflow.models.hybrid.repeats import FIXED_FOR_REPEATS, repeat_signals, with_own_items
from tasteflow.models.hybrid.shortlist import Shortlist, Shortlister
from tasteflow.models.hybrid.signals import NAMES, Signals

Coefficients = dict[str, float]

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
    "follows_last": 0.1,
    "follows_directly": 0.1,
    "likeness": 0.7,
    "likeness_to_last": 0.3,
    "likeness_if_rare": 1.0,
    "closeness": 0.5,
    "closeness_to_last": 0.2,
}
FIXED_FOR_VISITORS = _NONE | {
    "popularity": 1.0,
    "trend": 1.0,
    "liked_share": 1.0,
    "low_rating": 0.3,
    "high_rating": 0.3,
}

BLENDS = {"coefficients": FIXED, "visitor_coefficients": FIXED_FOR_VISITORS, "repeat_coefficients": FIXED_FOR_REPEATS}
"""By the setting that holds each."""
# Whatever the data says, what a user liked counts for its kin, and what they disliked counts against.
# Where everyone follows the trend, a lower bound is a little more accurate, but buries a loved film's sequel.
_LOWEST = {"kin_if_light": 0.9, "kin_if_heavy": 0.9, "kin_of_favourites": 0, "low_rating": 0, "high_rating": 0}
_LOWEST |= {"likeness": 0, "likeness_to_last": 0, "likeness_if_rare": 0, "closeness": 0, "usual": 0.1}
_HIGHEST = {"kin_of_dislikes": -0.5}

_ORDINARY_SEQUELS = 0.4
_PENALTY = 5.0
_LEARNT_FROM = 64
"""Of each user's candidates, besides the leads. Those further down seldom reach a list, and would bend the blend."""
_USERS_PER_BLOCK = 512
_MOST_STEPS = 15


def as_vector(blend: Coefficients) -> Floats:
    return np.array(list(blend.values()), np.float32)


def learn_blends(past: Iterable[Outcome], given: Mapping[str, Coefficients]) -> dict[str, Coefficients]:
    """All of BLENDS: those that are not `given` are learnt."""
    blends, outcomes = dict(BLENDS), iter(past)
    latest = list(islice(outcomes, 1 if blends.keys() - given.keys() else 0))
    if not {"coefficients", "visitor_coefficients"} <= given.keys():
        blocks = [block for each in chain(latest, outcomes) for block in _in_blocks(each, partial(_examples, each))]
        if found := blocks and joined(blocks):
            for name, rows in (("coefficients", found["returning"]), ("visitor_coefficients", ~found["returning"])):
                values, filled, liked = (found[part][rows] for part in ("values", "filled", "liked"))
                blends[name] = _personal_blend(values, filled, liked, BLENDS[name])
    for each in latest:
        if len(each.with_repeats.items) > len(each.liked.items):
            usual = as_vector(blends["coefficients"] | given.get("coefficients", {}))
            values, filled, liked = joined(_in_blocks(each, partial(_repeat_examples, each, usual))).values()
            blends["repeat_coefficients"] = _softmax_regression(values, filled, liked, FIXED_FOR_REPEATS)
    return blends | dict(given)


def _in_blocks(outcome: Outcome, examples: partial[Arrays]) -> Iterable[Arrays]:
    return outcome.map_blocks(examples, even_blocks(len(outcome.users), _USERS_PER_BLOCK))


def _shortlist(outcome: Outcome, block: slice) -> Shortlist:
    no_tilt = np.zeros(len(outcome.target.mix), np.float32)
    return Shortlister(outcome.model.signals, outcome.target, no_tilt).pick(outcome.users.block(block))


def _hits(liked: Pairs, shortlist: Shortlist, block: slice) -> Floats:
    """As in nDCG, a user who likes many items counts little more than one who likes a single one."""
    keys = pair_keys(np.arange(block.start, block.stop)[:, None], shortlist.items)
    weights = np.diff(liked.starts)[block, None].clip(1, 10) ** np.float32(-0.75)
    hits: Floats = ((find_sorted(liked.keys, keys)[1] & shortlist.filled) * weights).astype(np.float32)
    return hits


def _examples(outcome: Outcome, block: slice) -> Arrays:
    """Of the users who liked one of their candidates. The others say nothing about the order."""
    signals: Signals = outcome.model.signals
    shortlist = _shortlist(outcome, block)
    used = shortlist.filled & (shortlist.leads | (np.arange(shortlist.items.shape[1]) < _LEARNT_FROM))
    hits = _hits(outcome.liked, shortlist, block) * used
    rows, width = np.flatnonzero(hits.any(axis=1)), None if signals.sequels or signals.features else _LEARNT_FROM
    chosen = shortlist.users.take(rows)
    values = signals.describe(signals.inputs(chosen), shortlist.items[rows], outcome.target)[0]
    return {
        "values": np.ascontiguousarray(values[:, :, :width]),
        "filled": used[rows, :width],
        "liked": hits[rows, :width],
        "returning": chosen.lengths > 0,
    }


def _repeat_examples(outcome: Outcome, usual: Floats, block: slice) -> Arrays:
    signals: Signals = outcome.model.signals
    shortlist, own = with_own_items(_shortlist(outcome, block), signals)
    logs = usual @ signals.describe(shortlist.inputs, shortlist.items, outcome.target)[0]
    hits = _hits(outcome.with_repeats, shortlist, block)
    rows = hits.any(axis=1) & (shortlist.users.lengths > 0)
    values = repeat_signals(logs, own, shortlist.filled)
    return {"values": values[rows], "filled": shortlist.filled[rows], "liked": hits[rows]}


def _personal_blend(values: Floats, filled: Mask, liked: Floats, fixed: Coefficients) -> Coefficients:
    """The bound on the kin keeps lists personal, so it gives way as far as what follows the user's items does that."""
    blend = _softmax_regression(values, filled, liked, fixed)
    relief = sum(blend[name] for name in blend if name.startswith("follows")) - _ORDINARY_SEQUELS
    if relief <= 0:
        return blend
    lowest = {name: max(bound - relief, 0) for name, bound in _LOWEST.items()}
    return _softmax_regression(values, filled, liked, fixed, lowest)


def _softmax_regression(
    values: Floats, filled: Mask, liked: Floats, fixed: Coefficients, least: Coefficients = _LOWEST
) -> Coefficients:
    """`values` is users × signals × candidates. Newton's method, with each step cut back to the bounds."""
    prior, totals = np.array(list(fixed.values())), liked.sum(axis=1)
    lowest = np.minimum([least.get(name, -np.inf) for name in fixed], prior)
    highest = np.maximum([_HIGHEST.get(name, np.inf) for name in fixed], prior)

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
    return dict(zip(fixed, blend.round(3).tolist(), strict=True))
