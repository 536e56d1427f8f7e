"""The fit for `item-cooccurrence`."""

from functools import partial

import numpy as np

from tasteflow.data.feedback import approval
from tasteflow.data.training import TrainingSet
from tasteflow.kernels.arrays import Arrays, Floats
from tasteflow.models.base import Executor
from tasteflow.models.item_cooccurrence import CooccurrenceSettings
from tasteflow.models.shared.similarity import nearest_items


def fit(data: TrainingSet, settings: CooccurrenceSettings, executor: Executor) -> Arrays:
    values = partial(_evidence, data.neutral)
    graph = nearest_items(data, values, executor, settings.neighbours, settings.shrinkage, norms="raters")
    return graph.arrays("neighbours") | {"neutral": np.array([data.neutral], np.float32)}


def _evidence(neutral: float, data: TrainingSet) -> Floats:
    """Someone who has a thousand items, such as a wholesaler, says little about any two of them."""
    users = data.histories
    values: Floats = approval(users, neutral) / np.sqrt(np.log2(2 + users.lengths)).repeat(users.lengths)
    return values
