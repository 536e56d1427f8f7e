"""The ratings' times: which to believe, how long a period is, and what is trending. Ages never use the clock."""

import math
import re

import numpy as np

from tasteflow.data.feedback import informative
from tasteflow.data.histories import Histories, Partition
from tasteflow.data.scale import LIKED
from tasteflow.errors import InputError
from tasteflow.kernels.arrays import Arrays, Floats, reduce_rows
from tasteflow.kernels.partitions import by_partition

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
    known = by_partition(lambda some: some[some <= (-np.inf if newest is None else newest)], times)
    last = np.nan
    if len(known):
        strays = min(max(_STRAYS, int(_STRAY_SHARE * len(known))), len(known) // 20)
        known.partition(place := len(known) - 1 - 10 * strays)
        final = np.sort(known[place:])
        end = final[-1 - strays]
        last = min(final[-1], end + max(_WEEK, end - final[0]))
    return by_partition(lambda some: np.where(some <= last, some, np.nan), times)


def latest(times: Floats) -> float:
    return float(np.fmax.reduce(times, initial=-np.inf))


def time_before(times: Floats, share: float) -> float:
    """The earliest time that at most this share of the ratings come after. One with no time counts as old."""
    place = max(math.ceil((1 - share) * len(times) - 1e-9) - 1, 0)
    ranked = by_partition(lambda some: np.nan_to_num(some, nan=-np.inf), times)
    ranked.partition(place)
    return float(ranked[place])


def returning_users(histories: Histories, cut: float) -> int:
    """How many have ratings both up to `cut` and after it."""
    count = 0
    for users, _, _ in histories.partitions():
        later = reduce_rows(np.add, (users.known_times > cut).astype(np.int64), users.starts)
        count += int(np.count_nonzero((later > 0) & (later < users.lengths)))
    return count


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
    times = histories.known_times
    now = latest(times)
    timed = by_partition(lambda some: (now - some[~np.isnan(some)]) / period, times)
    oldest = min(timed.max(), 2 * np.quantile(timed, 0.9, overwrite_input=True) + 1) if len(timed) else 0
    return by_partition(lambda some: np.fmin((now - some) / period, oldest), times)


def trend(histories: Histories, n_items: int, period: float, half_life: float = HALF_LIFE) -> Floats:
    """Each item's share of the recent likes, from accounts with some history."""
    heard, age = informative(histories.lengths), ages(histories, period)

    def terms(part: Partition) -> Arrays:
        likes = np.where(part.users.ratings[:, 0] >= LIKED, 1, _NOT_LIKED) * heard[part.rows].repeat(part.users.lengths)
        # The small constant keeps the items in order of their likes once those have all faded away.
        return {"likes": likes * (np.exp2(-age[part.entries] / half_life) + 1e-9)}

    faded = histories.sums_by_item(n_items, terms)["likes"]
    shares: Floats = (faded / (faded.sum() or 1)).astype(np.float32)
    return shares
