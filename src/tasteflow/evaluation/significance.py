"""Whether one model's per-user results are really better than another's: a paired bootstrap over users."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np

from tasteflow.kernels.arrays import Arrays, Floats

Verdict = Literal["better", "worse", "cannot tell"]
RATING_METRICS = ("rmse", "mae")
LIST_METRICS = ("ndcg", "recall", "precision")
LEAST_USERS = 10

_RESAMPLES = 1000
_MOST_GROUPS = 500
"""Beyond this, users are resampled in groups. Sums over groups have the same spread, at a fixed cost."""


@dataclass(frozen=True)
class Difference:
    """`value` less `against`, with its 95% interval."""

    metric: str
    value: float
    against: float
    low: float
    high: float
    users: int
    verdict: Verdict

    @property
    def loss(self) -> float:
        """How much worse `value` is, as a share of `against`."""
        worse_by = self.value - self.against if self.metric in RATING_METRICS else self.against - self.value
        return worse_by / max(self.against, 1e-9)


def difference(metric: str, ours: Arrays, theirs: Arrays, most_rows: int | None = None) -> Difference | None:
    """Both have a row for the same users. None if either lacks the metric. A user weighs at most `most_rows`."""
    column = {"rmse": "squared_error", "mae": "absolute_error"}.get(metric, metric)
    if column not in ours or column not in theirs:
        return None
    rows = ours["held_out"] if metric in RATING_METRICS else np.ones(len(ours[column]))
    if not (measured := (rows > 0) & ~np.isnan(ours[column])).any():
        return None
    weights = np.minimum(1, most_rows / np.maximum(rows, 1)) if most_rows else 1
    sums = (np.stack([ours[column], theirs[column], rows]) * weights)[:, measured]
    users = sums.shape[1]
    groups = np.stack([np.bincount(np.arange(users) % _MOST_GROUPS, values) for values in sums])

    def both(totals: Floats) -> Floats:
        means: Floats = totals[:2] / totals[2]
        return np.sqrt(means) if metric == "rmse" else means

    value, against = both(groups.sum(axis=1))
    low, high = np.quantile(np.subtract(*both(groups @ _resamples(groups.shape[1]))), [0.025, 0.975])
    verdict: Verdict = "cannot tell"
    if users >= LEAST_USERS and max(low, -high) > 1e-7 * against:
        verdict = "better" if (high < 0) == (metric in RATING_METRICS) else "worse"
    return Difference(metric, float(value), float(against), float(low), float(high), users, verdict)


@lru_cache(maxsize=8)
def _resamples(size: int) -> Floats:
    """Groups × resamples: how often each is drawn."""
    drawn = np.random.default_rng(0).integers(size, size=(size, _RESAMPLES)) * _RESAMPLES + np.arange(_RESAMPLES)
    return np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape).astype(float)
