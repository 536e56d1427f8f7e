"""Weighted Slope One, as a tasteflow model: users who rated both items say how much higher one is than the other."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from annotated_types import Ge
from scipy.sparse import csr_array

from tasteflow.data.histories import Histories, Pairs
from tasteflow.data.training import TrainingSet
from tasteflow.data.weights import Target, mixed
from tasteflow.kernels.arrays import Arrays, Floats
from tasteflow.models.base import Executor, Family, Rater, Settings
from tasteflow.ranking.tiles import Scorer, Tile


@dataclass(frozen=True)
class SlopeOneSettings(Settings):
    head: Annotated[int, Ge(1)] = 1000
    """Only this many of the most rated items are compared. The others get their mean."""
    damping: Annotated[float, Ge(1)] = 10.0
    """Co-raters' worth of pull towards the item's mean."""


def fit(data: TrainingSet, settings: SlopeOneSettings, executor: Executor) -> Arrays:
    users, head = data.histories, np.argsort(-data.item_counts, kind="stable")[: settings.head]
    shape, columns = (len(users), data.n_items + 1), users.ratings.T  # the last item stands for an unknown one
    rated, *ratings = (csr_array((each, users.items, users.starts), shape) for each in (columns[0] * 0 + 1, *columns))
    sums = np.stack([(rated[:, head].T @ each[:, head]).toarray() for each in ratings], axis=2)
    prior = (columns.sum(axis=1) + 3) / (len(users.items) + 1)
    means = (np.column_stack([each.sum(axis=0) for each in ratings]) + 5 * prior) / (rated.sum(axis=0) + 5)[:, None]
    co_raters = (rated[:, head].T @ rated[:, head]).toarray()
    return {"head": head, "co_raters": co_raters, "differences": sums - sums.swapaxes(0, 1), "means": means}


class SlopeOne(Rater[SlopeOneSettings]):
    def ratings(self, users: Histories) -> Iterator[Floats]:
        """For each user, items × rating columns."""
        head, damping = self.arrays["head"], self.settings.damping
        for row in range(len(users)):
            user, ratings = users.block(slice(row, row + 1)), self.arrays["means"].astype(np.float32)
            _, own, places = np.intersect1d(user.items, head, return_indices=True)
            counts = self.arrays["co_raters"][places].T
            total = self.arrays["differences"][places].sum(axis=0) + counts @ user.ratings[own]
            ratings[head] = (total + damping * ratings[head]) / (counts.sum(axis=1, keepdims=True) + damping)
            yield ratings

    def predict(self, users: Histories, pairs: Pairs) -> Floats:
        wanted = np.split(pairs.items, pairs.starts[1:-1])
        found = [ratings[items] for ratings, items in zip(self.ratings(users), wanted, strict=False)]
        return np.concatenate([users.ratings[:0], *found])

    def mix(self, target: Target) -> Scorer:
        return _Scorer(self, target)


@dataclass(frozen=True)
class _Scorer:
    model: SlopeOne
    target: Target

    def tiles(self, users: Histories, floors: Floats) -> Iterator[Tile]:
        items = np.arange(self.model.n_items, dtype=np.uint32)[None]
        for row, ratings in enumerate(self.model.ratings(users)):
            yield Tile(np.array([row]), items, mixed(ratings[:-1], self.target)[None])


FAMILY = Family(SlopeOneSettings, SlopeOne, fit="slope_one:fit", search_space={"damping": [1.0, 10.0, 100.0]})
