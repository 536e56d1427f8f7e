"""Models work on ratings mapped to 1 to 5, so that their defaults hold on any scale."""

from dataclasses import dataclass

import numpy as np

from tasteflow.kernels.arrays import Floats

LOWEST, HIGHEST = 1.0, 5.0
MIDDLE = (LOWEST + HIGHEST) / 2
LIKED = 4.0 - 1e-5
"""Where the top quarter of the scale begins, less a margin for rounding."""


@dataclass(frozen=True)
class Scale:
    """The range of one rating column, in the user's own units."""

    low: float
    high: float

    @property
    def unit(self) -> float:
        """One model point, in the user's units. Ratings that are all alike have no range to map."""
        return (self.high - self.low) / (HIGHEST - LOWEST) or 1.0

    @property
    def highest_possible(self) -> float:
        """The top of the usual scale that these ratings would be on. In little data, nobody may have given it yet."""
        return next((top for top in (5.0, 10.0, 20.0, 100.0) if 0.55 * top < self.high <= top), self.high)

    def widened(self) -> Scale:
        """What a new rating may be. The ends of the real scale may not have been used yet."""
        low = min(self.low - 0.6 * self.unit, 1.0 if self.low > 1 else self.low)
        return Scale(low, max(self.high + 0.6 * self.unit, self.highest_possible))

    def to_model[Value: (float, Floats)](self, rating: Value) -> Value:
        return (rating - self.low) / self.unit + LOWEST

    def to_user[Value: (float, Floats)](self, rating: Value) -> Value:
        return (rating - LOWEST) * self.unit + self.low

    def report(self, rating: Floats, clip: bool = True) -> Floats:
        """A model's output as the user sees it."""
        shown = self.to_user(rating.astype(float))
        return np.minimum(np.maximum(shown, self.low), self.high) if clip else shown
