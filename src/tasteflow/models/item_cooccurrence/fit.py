"""The fit for `item-cooccurrence`."""

import numpy as np

from tasteflow.data.feedback import approval, neutral_rating
from tasteflow.data.training import TrainingSet
from tasteflow.kernels.arrays import Arrays
from tasteflow.models.base import Executor
from tasteflow.models.item_cooccurrence import CooccurrenceSettings
from tasteflow.models.shared.similarity import nearest_items


def fit(data: TrainingSet, settings: CooccurrenceSettings, executor: Executor) -> Arrays:
    users = data.histories
    neutral = neutral_rating(users.without_events().ratings[:, 0])
    # Someone who has a thousand items, such as a wholesaler, says little about any two of them.
    values = approval(users, neutral) / np.sqrt(np.log2(2 + users.lengths)).repeat(users.lengths)
    graph = nearest_items(data, values, executor, settings.neighbours, settings.shrinkage, norms="raters")
    return graph.arrays("neighbours") | {"neutral": np.array([neutral], np.float32)}
