"""Which aspects drive a person's overall ratings.

It is a regression of their overall ratings on their aspects, shrunk towards everyone's:
β = (X'X + k·Σ)⁻¹ (X'y + k·Σ·β₀), with each person's ratings centred on their own means.
"""

import numpy as np

from tasteflow.data.histories import Histories
from tasteflow.kernels.arrays import Floats
from tasteflow.serving.version import Version

_PRIOR_RATINGS = 15
"""k: everyone's coefficients count as much as this many of the person's own ratings."""
_SAMPLED_USERS = 5_000
_RIDGE = 1e-4
"""For aspects that never vary, or that copy one another."""


def drivers(version: Version, user: int | None = None) -> dict[str, float]:
    """As weights that average 1. With no user, everyone's."""
    moments = _PRIOR_RATINGS * version.cached(_typical_moments)
    if user is not None:
        moments = moments + _moments(version.rated.take(np.array([user])))[0]
    aspects = version.manifest.aspects
    shares = np.linalg.solve(moments[1:, 1:] + _RIDGE * np.eye(len(aspects)), moments[1:, 0]).clip(min=0)
    weights = shares / shares.mean() if shares.any() else np.ones(len(aspects))
    return dict(zip(aspects, weights.round(2).tolist(), strict=True))


def _typical_moments(version: Version) -> Floats:
    moments, count = _moments(version.rated.take(version.sample_users(_SAMPLED_USERS)))
    return moments / max(count, 1)


def _moments(users: Histories) -> tuple[Floats, int]:
    """The sums of products of the rating columns about each user's means, and the number of ratings."""
    users = users.without_events()
    ratings, rows = users.ratings.astype(float), users.rows
    sums = np.column_stack([np.bincount(rows, column, len(users)) for column in ratings.T])
    centred = ratings - sums[rows] / users.lengths[rows, None]
    return centred.T @ centred, len(centred)
