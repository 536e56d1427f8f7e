"""The ratings' times: which to believe, how long a period is, and what is trending. Ages never use the clock."""

import math
import re

import numpy as np

from tasteflow.data.feedback import informative
from tasteflow.data.histories import Histories
from tasteflow.data.scale import LIKED
from tasteflow.errors import InputError
from tasteflow.kernels.arrays import Floats, reduce_rows

DAY = 86_400
HALF_LIFE = 3 / 7
"""Of the trend, in periods: three days, where a period is a week."""

_WEEK = 7 * DAY
_WANTED_USERS = 500
"""A period is doubled until this many users return in it."""
_STRAYS, _STRAY_SHARE = 10, 0.001
"""How many of the last times may be slips: whichever of these is more."""
_NOT_LIKED = 0.05
"""What a rating that is not liked adds to the trend. It orders the items that nobody likes."""


def parse_duration(text: str) -> float:
    """In seconds, from hours, days or weeks: 12h, 7d or 2w."""
    match = re.fullmatch(r"(\d{1,6}(?:\.\d+)?) ?([hdw])", str(text).strip().lower())
    if not match or not float(match[1]):
        raise InputError(f"Cannot read the length of time {text!r}. Write hours, days or weeks, as in 12h, 7d or 2w.")
    return float(match[1]) * {"h": DAY / 24, "d": DAY, "w": _WEEK}[match[2]]


def believable(times: Floats, newest: float | None) -> Floats:
    """With NaN for those after `newest`, and for a few strays that lie long after all the others."""
    known = np.sort(times[times <= (-np.inf if newest is None else newest)])
    if not len(known):
        return np.full_like(times, np.nan)
    strays = min(max(_STRAYS, int(_STRAY_SHARE * len(known))), len(known) // 20)
    end, earlier = known[-1 - strays], known[-1 - 10 * strays]
    return np.where(times <= min(known[-1], end + max(_WEEK, end - earlier)), times, np.nan)


def latest(times: Floats) -> float:
    return float(np.fmax.reduce(times, initial=-np.inf))


def time_before(times: Floats, share: float) -> float:
    """The earliest time that at most this share of the ratings come after. One with no time counts as old."""
    place = max(math.ceil((1 - share) * len(times) - 1e-9) - 1, 0)
    return float(np.partition(np.nan_to_num(times, nan=-np.inf), place)[place])


def returning_users(histories: Histories, cut: float) -> int:
    """How many have ratings both up to `cut` and after it."""
    later = reduce_rows(np.add, (histories.known_times > cut).astype(np.int64), histories.starts)
    return int(np.count_nonzero((later > 0) & (later < histories.lengths)))


def choose_period(histories: Histories, most_share: float) -> float:
    """In seconds: a week, doubled until enough users return in it, but holding at most this share of the ratings."""
    times = histories.known_times
    now, period = latest(times), float(_WEEK)
    longest = now - max(time_before(times, most_share), np.fmin.reduce(times))
    while period < longest and returning_users(histories, now - period) < _WANTED_USERS:
        period *= 2
    return float(min(period, longest))


def ages(histories: Histories, period: float) -> Floats:
    """Of each rating, in periods before the latest. One with no time, or dated 1970, is merely very old."""
    known = (latest(histories.known_times) - histories.known_times) / period
    timed = known[~np.isnan(known)]
    return np.fmin(known, min(timed.max(), 2 * np.quantile(timed, 0.9) + 1) if len(timed) else 0)


def trend(histories: Histories, n_items: int, period: float, half_life: float = HALF_LIFE) -> Floats:
    """Each item's share of the recent likes, from accounts with some history."""
    likes = np.where(histories.ratings[:, 0] >= LIKED, 1, _NOT_LIKED)
    likes *= informative(histories.lengths).repeat(histories.lengths)
    # The small constant keeps the items in order of their likes once those have all faded away.
    faded = np.bincount(histories.items, likes * (np.exp2(-ages(histories, period) / half_life) + 1e-9), n_items)
    return (faded / (faded.sum() or 1)).astype(np.float32)
