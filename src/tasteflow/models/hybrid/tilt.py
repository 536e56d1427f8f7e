"""What sets a person's weights apart from equal ones.

Aspects are so correlated that the weighted rating alone would change about 1% of a list, so `hybrid` amplifies this.
"""

import numpy as np

from tasteflow.data.weights import Target, coefficients
from tasteflow.kernels.arrays import Floats

_FULL_TILT = 0.25
"""A preference's distance from equal weights levels off here, or an extreme one would list oddities alone."""


def tilt_of(target: Target) -> Floats:
    """A coefficient for each rating column. They sum to 0."""
    if not target.weights:
        return np.zeros(len(target.mix))
    equal = [sum(target.weights) / len(target.weights)] * len(target.weights)
    tilt = np.subtract(target.mix, coefficients(equal, target.blend))
    levelled: Floats = tilt / np.hypot(1, np.linalg.norm(tilt) / _FULL_TILT)
    return levelled
