"""What a rating or an event says for or against its item, and whose count towards an item's standing."""

from typing import Literal

import numpy as np

from tasteflow.data.histories import Histories
from tasteflow.data.scale import LOWEST
from tasteflow.kernels.arrays import Floats, Ints, Mask

Feedback = Literal["ratings", "events"]

EVENT_RATING = 4.0
"""What stands for an event among ratings on the 1 to 5 scale: the least one that is liked."""

_NEUTRAL, _LEAST_NEUTRAL, _RAMP, _MOST_AGAINST = 2.25, 1.5, 1.25, -0.5
_COUNT_WEIGHT = 0.1
"""What each doubling of an event's count adds to its approval. Twelve of a thing is not twelve times the liking."""


def neutral_rating(ratings: Floats) -> float:
    """It is lower where ratings are low on the whole. The lowest rating stays below it, unless all are alike."""
    if not len(ratings) or ratings.min() == ratings.max():
        return LOWEST - _RAMP
    return float(np.clip(ratings.mean(dtype=float) - _RAMP, _LEAST_NEUTRAL, _NEUTRAL))


def approval(users: Histories, neutral: float | None = None) -> Floats:
    """1 for a good rating, falling through 0 at `neutral`. Even a hated item was chosen, so it stops at −0.5.

    An event has 1 too, and more if its count is higher.
    """
    neutral = neutral_rating(users.without_events().ratings[:, 0]) if neutral is None else neutral
    signed = (users.ratings[:, 0] - np.float32(neutral)) / np.float32(_RAMP)
    signed = np.maximum(np.minimum(signed, np.float32(1)), np.float32(_MOST_AGAINST))
    if users.events is None:
        return signed
    return np.where(users.events > 0, 1 + np.float32(_COUNT_WEIGHT) * (np.log2(1 + users.events) - 1), signed)


def informative(counts: Ints) -> Mask:
    """The users, or items, with some history. One rating says little, and a bot can invent any number of those."""
    return counts >= (2 if np.count_nonzero(counts >= 2) >= 20 else 0)
