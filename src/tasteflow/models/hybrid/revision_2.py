"""`hybrid` as stores of format 2 hold it: with no leads, and fewer signals. It is never fitted."""

import numpy as np

from tasteflow.kernels.arrays import Arrays
from tasteflow.kernels.lazy import lazy_property
from tasteflow.models.hybrid.model import Hybrid
from tasteflow.models.hybrid.signals import OF_ITEMS


class WithoutLeads(Hybrid):
    @lazy_property
    def fitted(self) -> Arrays:
        signals, latest = self.arrays["item_signals"], self.arrays["first_times"].max(keepdims=True)
        padded = np.pad(signals, [(0, 0), (0, len(OF_ITEMS) - signals.shape[1])])
        return self.arrays | {"item_signals": padded, "now": latest}
