"""Large versions are compared on a sample of their users, so that the gate's memory and time have a bound."""

from dataclasses import replace

import numpy as np

from tasteflow.data.histories import NEW_USER, Histories
from tasteflow.kernels.arrays import Floats
from tasteflow.serving.version import Version

MOST_RATINGS = 3_000_000


def share_to_compare(*versions: Version) -> float:
    return min(1, MOST_RATINGS / max(len(version.rated.items) for version in versions))


def sampled(version: Version, share: float) -> Version:
    """As if the other users had no ratings. The IDs' hashes pick the sample, so it is the same in every version."""
    if share == 1:
        return version
    picked = np.flatnonzero(version.user_hashes < share * 2.0**64)

    def theirs(histories: Histories) -> Histories:
        rows = np.full(len(histories), NEW_USER)
        rows[picked] = picked
        return histories.take(rows)

    def their_times(times: Floats) -> Floats:
        return theirs(replace(version.rated, times=times)).known_times

    sample = object.__new__(Version)
    vars(sample).update(vars(version), fitted_counts=version.fitted_counts)
    sample.rated, sample.histories, sample.holdout = map(theirs, (version.rated, version.histories, version.holdout))
    sample.times, sample.last_times = their_times(version.times), their_times(version.last_times)
    sample.believable_times = their_times(version.believable_times)
    return sample
