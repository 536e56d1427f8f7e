"""`bias`: a mean, and how far each user and item lies from it. It is the baseline for predicted ratings."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

import numpy as np
from annotated_types import Ge
from numpy.typing import NDArray

from tasteflow.data.histories import Histories, Pairs
from tasteflow.data.weights import Target, mixed
from tasteflow.kernels.arrays import Floats, Ints
from tasteflow.kernels.jit import kernel
from tasteflow.models.base import Family, Range, Rater, Settings
from tasteflow.models.shared.linear import offset_scorer
from tasteflow.ranking.tiles import Scorer


@dataclass(frozen=True)
class BiasSettings(Settings):
    user_damping: Annotated[float, Ge(0)] | None = None
    """Ratings' worth of pull towards zero on a user's bias. Unset, it is estimated from the data."""
    item_damping: Annotated[float, Ge(0)] | None = None


class Bias(Rater[BiasSettings]):
    """b(u,i) = μ + b_u + b_i for each rating column, with b_u solved from the user's history."""

    personal: ClassVar[bool] = False

    def mix(self, target: Target) -> Scorer:
        offsets = mixed(self.arrays["item_means"][:-1], target)
        return offset_scorer(offsets, lambda users: mixed(user_biases(users, self.arrays), target))

    def predict(self, users: Histories, pairs: Pairs) -> Floats:
        means: Floats = self.arrays["item_means"][pairs.items]
        return means + user_biases(users, self.arrays)[pairs.rows]


def user_biases(users: Histories, fitted: Mapping[str, NDArray[Any]]) -> Floats:
    """Users × columns: b_u = Σ (r − μ − b_i) / (count + damping)."""
    return _user_biases(users.starts, users.items, users.ratings, fitted["item_means"], fitted["user_damping"])


@kernel
def _user_biases(starts: Ints, items: Ints, ratings: Floats, item_means: Floats, damping: Floats) -> Floats:
    biases = np.zeros((len(starts) - 1, len(damping)), np.float32)
    for user in range(len(biases)):
        count = starts[user + 1] - starts[user]
        for column in range(len(damping) if count else 0):
            total = 0.0
            for at in range(starts[user], starts[user + 1]):
                total += ratings[at, column] - item_means[items[at], column]
            biases[user, column] = total / (count + damping[column])
    return biases


_SEARCH = {"user_damping": Range(0.3, 100), "item_damping": Range(0.3, 100)}
FAMILY = Family(BiasSettings, Bias, f"{__name__}.fit:fit", search_space=_SEARCH, preference=70)
