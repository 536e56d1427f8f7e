"""What a rating says for or against its item, and whose ratings count towards an item's standing."""

import numpy as np

from tasteflow.data.scale import LOWEST
from tasteflow.kernels.arrays import Floats, Ints, Mask

_NEUTRAL, _LEAST_NEUTRAL, _RAMP, _MOST_AGAINST = 2.25, 1.5, 1.25, -0.5


def neutral_rating(ratings: Floats) -> float:
    """It is lower where ratings are low on the whole. The lowest rating stays below it, unless all are alike."""
    if not len(ratings) or ratings.min() == ratings.max():
        return LOWEST - _RAMP
    return float(np.clip(ratings.mean(dtype=float) - _RAMP, _LEAST_NEUTRAL, _NEUTRAL))


def approval(ratings: Floats, neutral: float) -> Floats:
    """1 for a good rating, falling through 0 at `neutral`. Even a hated item was chosen, so it stops at −0.5."""
    signed = (ratings - np.float32(neutral)) / np.float32(_RAMP)
    return np.maximum(np.minimum(signed, np.float32(1)), np.float32(_MOST_AGAINST))


def informative(counts: Ints) -> Mask:
    """The users, or items, with some history. One rating says little, and a bot can invent any number of those."""
    return counts >= (2 if np.count_nonzero(counts >= 2) >= 20 else 0)
