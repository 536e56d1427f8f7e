"""Choosing how to hold ratings out: the latest period where the times allow it, and otherwise by hash."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from tasteflow.data.histories import Histories
from tasteflow.data.times import DAY, choose_period, latest, returning_users, time_before
from tasteflow.errors import InputError
from tasteflow.kernels.arrays import Floats
from tasteflow.kernels.partitions import by_partition

Method = Literal["auto", "time", "hash", "last"]

_LEAST_RETURNING = 50
_SHORTEST_PERIOD = DAY / 2
"""If the latest ratings all fall within less, the times are those of an import and not of the ratings."""
_MOST_TIED = 1 / 3
_USUAL_SHARE = 0.2
"""Bounds the period when no holdout does."""


@dataclass(frozen=True)
class Split:
    by: Literal["time", "hash", "last"]
    period: float | None
    """In seconds. None if the ratings have no times worth using."""
    why: str | None = None
    """Why `auto` did not split by time, though the ratings have times."""


def choose_split(
    histories: Histories, by: Method, holdout: float, wanted: float | None, test_times: Floats | None
) -> Split:
    """`histories` has NaN for each time that is missing or unbelievable. `wanted` is a period that was set."""
    times = histories.known_times
    timed = np.count_nonzero(~np.isnan(times))
    if 2 * timed <= len(times):
        if by in ("time", "last"):
            raise InputError(f"A split by {by} needs times, and most of these ratings have none that can be believed.")
        return Split("hash", None, "most ratings have no believable time" if timed and by == "auto" else None)
    period = wanted or choose_period(histories, holdout or _USUAL_SHARE)
    if by == "time" or by == "last":
        return Split(by, max(period, 1))
    if period < _SHORTEST_PERIOD and not wanted:
        return Split(
            "hash",
            None,
            "the latest ratings all fall within 12 hours, as after a bulk import" if by == "auto" else None,
        )
    if by == "hash":
        return Split("hash", period)
    if test_times is not None and not 2 * np.count_nonzero(test_times > latest(times)) > len(test_times):
        return Split("hash", period, "the test file is not later than the other ratings")
    if (returning := returning_users(histories, latest(times) - period)) < _LEAST_RETURNING:
        return Split("hash", period, f"only {returning} users came back in the latest period")
    return Split("time", period)


def cuts_in_time(times: Floats, period: float, holdout: float, validation: float) -> dict[str, float]:
    """The holdout is the latest period and the validation slice the one before, each no larger than its share."""
    first = max(latest(times) - period, time_before(times, holdout))
    earlier = by_partition(lambda some: some[~(some > first)], times)
    second = max(first - period, time_before(earlier, validation))
    if validation and not (earlier > second).any():  # as with dates, the latest time alone has more than the share
        last = latest(earlier)
        second = latest(by_partition(lambda some: some[some < last], earlier))
        second = second if (earlier > second).mean() <= _MOST_TIED else first
    return {"holdout_after": first, "validation_after": second}
