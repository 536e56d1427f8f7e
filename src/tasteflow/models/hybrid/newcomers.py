"""Introducing items that nobody has rated: each is shown, in tenth place, to the few users whom it fits best.

On its chance of being liked alone, such an item seldom beats a proven one, and so would never get a first rating.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tasteflow.data.features import ItemFeatures
from tasteflow.data.feedback import approval
from tasteflow.data.histories import Histories
from tasteflow.data.training import TrainingSet, sample_by_hash, scramble
from tasteflow.kernels.arrays import Arrays, Floats, Ints, Mask
from tasteflow.ranking.top_n import NO_ITEM

_PLACE = 10
_MOST_AT_ONCE, _USERS_TO_TRY = 500, 2_000
_LEAST_LIKENESS = 0.1


def choose_newcomers(data: TrainingSet, most_share: float) -> Arrays:
    """The items to introduce, and the likeness that each takes.

    Together they get their share of the catalogue as their share of the top ten places, from a tenth of `most_share`
    up to all of it. If they are too many to introduce at once, each change of the data picks others.
    """
    new = np.flatnonzero(data.features.described & (data.item_counts == 0) if data.features and most_share else [])
    users = data.histories.take(sample_by_hash(data.user_hashes, _USERS_TO_TRY))
    items = new[sample_by_hash(scramble(data.item_hashes[new] + np.uint64(len(data.target))), _MOST_AT_ONCE)]
    bars = np.empty(0)
    if data.features and len(items):
        likeness = data.features.likeness(users.pairs, approval(users), items[None].astype(np.uint32)).clip(min=0)
        # Against its own best fits, so that an item of an unusual kind is introduced too.
        best_fits = np.maximum(np.mean(likeness.astype(float) ** 8, axis=0) ** (1 / 8), 1e-3)
        reached = min(_PLACE * np.clip(len(new) / data.n_items, most_share / 10, most_share), 1)
        bars = best_fits * np.quantile((likeness / best_fits).max(axis=1), 1 - reached, method="higher") * (1 - 1e-5)
    return {"newcomers": items.astype(np.uint32), "bars": np.maximum(bars, _LEAST_LIKENESS).astype(np.float32)}


def newcomer_for(users: Histories, inputs: Floats, features: ItemFeatures, arrays: Mapping[str, NDArray[Any]]) -> Ints:
    """NO_ITEM for a user whom none fits well enough."""
    fits = features.likeness(users.pairs, inputs, arrays["newcomers"][None]) / arrays["bars"]
    return np.where(fits.max(axis=1) >= 1, arrays["newcomers"][fits.argmax(axis=1)].astype(np.int32), NO_ITEM)


def raise_newcomers(logs: Floats, introduced: Mask) -> None:
    """In place, to halfway between the ninth and the tenth of the others' log scores."""
    if len(rows := np.flatnonzero(introduced.any(axis=1))) and logs.shape[1] > _PLACE:
        others = -np.sort(np.where(introduced[rows], np.nan, -logs[rows]))
        logs[introduced] = np.fmax(logs[introduced], others[:, _PLACE - 2 : _PLACE].mean(axis=1))
