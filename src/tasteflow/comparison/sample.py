"""Large versions are compared on a sample of their users, so that the gate's memory and time have a bound."""

from dataclasses import replace
from typing import Any

import numpy as np

from tasteflow.data.histories import NEW_USER, Histories
from tasteflow.kernels.arrays import Floats, Ints
from tasteflow.serving.version import Version

MOST_RATINGS = 3_000_000


def samples_of(*versions: Version) -> tuple[float, list[Version]]:
    """The share of the users that is taken, and each version's sample. The IDs' hashes pick the same users in all."""
    share = MOST_RATINGS / max(len(version.rated.items) for version in versions)
    if share >= 1:
        return 1, list(versions)
    firsts = [version.user_hashes.min() for version in versions]  # or a tiny version might have nobody
    picks = ((each.user_hashes < share * 2.0**64) | np.isin(each.user_hashes, firsts) for each in versions)
    return share, [_Sample(whole, np.flatnonzero(picked)) for whole, picked in zip(versions, picks, strict=True)]


class _Sample(Version):
    """As if the other users had no ratings. It shares the whole version's IDs and models."""

    def __init__(self, whole: Version, users: Ints) -> None:
        def theirs(histories: Histories) -> Histories:
            rows = np.full(len(histories), NEW_USER)
            rows[users] = users
            return histories.take(rows)

        def their_times(times: Floats) -> Floats:
            return theirs(replace(whole.rated, times=times)).known_times

        vars(self).update(vars(whole))
        self._made_from, self.fitted_counts = (whole, users), whole.fitted_counts
        self.rated, self.histories, self.holdout = map(theirs, (whole.rated, whole.histories, whole.holdout))
        self.times, self.last_times = their_times(whole.times), their_times(whole.last_times)
        self.believable_times = their_times(whole.believable_times)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Sample, self._made_from
