"""Factor models: a vector for each user; a vector and a bias for each item and rating column."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Literal

import numpy as np
from annotated_types import Ge, Gt, Le

from tasteflow.arrays import Floats, Ints
from tasteflow.histories import NEW_USER, Histories, Pairs
from tasteflow.jit import kernel
from tasteflow.models.base import Rater, Scorer, Settings
from tasteflow.models.linear import LinearScorer
from tasteflow.weights import Target

MOST_FACTORS = 512


@dataclass(frozen=True)
class FactorSettings(Settings):
    columns: Literal["all", "target"] = "all"
    """Learn every rating column together, or only the one weighted column of the trained weights."""

    @property
    def takes_weights(self) -> bool:
        return self.columns == "all"

    @property
    def fits_target(self) -> bool:
        return self.columns == "target"


@dataclass(frozen=True)
class SgdSettings(FactorSettings):
    factors: Annotated[int, Ge(1), Le(MOST_FACTORS)] = 32
    epochs: Annotated[int, Ge(1)] = 20
    rate: Annotated[float, Gt(0)] = 0.06
    l2: Annotated[float, Ge(0)] = 0.06
    prior: Annotated[float, Ge(0)] = 10.0
    """A vector learnt from n ratings is penalised by l2 + prior / n at each step."""
    plain: bool = False
    """Keep the rate constant, and work in the ratings' unit rather than the noise's."""


class Factors(Rater[FactorSettings]):
    """rating(u,i,c) = μ_c + b_ic + b_uc + p_u · q_ic.

    A user's state is p_u followed by b_u. It is stored for the users in the fit, and solved by ridge
    regression on the item side for any other history. A fit to the target alone has one column,
    which then stands for them all.
    """

    @cached_property
    def n_factors(self) -> int:
        return int(self.arrays["item_factors"].shape[2])

    def states(self, users: Histories) -> Floats:
        states: Floats = self.arrays["user_states"][users.users]
        for row in np.flatnonzero(users.users == NEW_USER):
            states[row] = self._solve(users.block(slice(row, row + 1)))
        return states

    def _solve(self, user: Histories) -> Floats:
        arrays = self.arrays
        loadings = self._loadings(user.items)
        weighted = (arrays["noise_precision"] @ loadings).reshape(-1, loadings.shape[2])
        precision = weighted.T @ loadings.reshape(weighted.shape)
        precision += arrays["prior_precision"] + len(user.items) * arrays["prior_per_rating"]
        residuals = user.ratings @ arrays["columns"] - arrays["item_means"][user.items]
        return np.linalg.solve(precision, weighted.T @ residuals.ravel())

    def _loadings(self, items: Ints) -> Floats:
        """Items × columns × state: how each rating responds to a user's state."""
        factors = self.arrays["item_factors"][items]
        n_columns = factors.shape[1]
        identity = np.broadcast_to(np.eye(n_columns), (len(items), n_columns, n_columns))
        return np.concatenate([factors, identity], axis=2)

    def predict(self, users: Histories, pairs: Pairs) -> Floats:
        arrays = self.arrays
        ratings = _predict(
            self.states(users), arrays["item_factors"], arrays["item_means"], pairs.starts, pairs.items
        )
        return np.broadcast_to(ratings, (len(ratings), users.ratings.shape[1]))

    def mix(self, target: Target) -> Scorer:
        arrays, k = self.arrays, self.n_factors
        mix = np.asarray(target.mix if self.settings.takes_weights else [1], np.float32)

        def user_side(users: Histories) -> tuple[Floats, Floats]:
            states = self.states(users)
            return states[:, k:] @ mix, states[:, :k]

        return LinearScorer(
            offsets=arrays["item_means"][:-1] @ mix,
            norms=arrays["item_norms"][:-1] @ np.abs(mix),
            vectors=lambda items: mix @ arrays["item_factors"][items],
            user_side=user_side,
            reach=float(arrays["reach"][0]),
        )

    def similar(self, item: int) -> Floats:
        """The cosine of the items' vectors, all columns together."""
        vectors = self.arrays["item_factors"][:-1].reshape(self.n_items, -1)
        norms = np.linalg.norm(self.arrays["item_norms"][:-1], axis=1)
        with np.errstate(invalid="ignore"):
            similarities: Floats = vectors @ vectors[item] / (norms * norms[item])
        return similarities


@kernel
def _predict(states: Floats, item_factors: Floats, item_means: Floats, starts: Ints, items: Ints) -> Floats:
    _, n_columns, n_factors = item_factors.shape
    ratings = np.empty((len(items), n_columns), np.float32)
    for user in range(len(states)):
        for pair in range(starts[user], starts[user + 1]):
            item = items[pair]
            for column in range(n_columns):
                total = item_means[item, column] + states[user, n_factors + column]
                for k in range(n_factors):
                    total += states[user, k] * item_factors[item, column, k]
                ratings[pair, column] = total
    return ratings
