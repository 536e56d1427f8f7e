"""`hybrid` learns nothing itself: its two parts are fitted as models of their own."""

from tasteflow.tasks.fit.data import FitData

from tasteflow.arrays import Arrays
from tasteflow.models.hybrid import HybridSettings


def fit(data: FitData, settings: HybridSettings) -> Arrays:
    return {}
