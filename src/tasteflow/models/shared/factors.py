"""Factor models: a vector for each user; a vector and a bias for each item and rating column."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np

from tasteflow.data.histories import NEW_USER, Histories, Pairs
from tasteflow.data.weights import Target
from tasteflow.kernels.arrays import Floats, Ints
from tasteflow.kernels.jit import kernel
from tasteflow.kernels.lazy import lazy_property
from tasteflow.models.base import Rater, Settings
from tasteflow.models.shared.linear import LinearScorer
from tasteflow.ranking.tiles import Scorer

_FEATURE_LIMIT = 2.5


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


class Factors(Rater[FactorSettings]):
    """rating(u,i,c) = μ_c + b_ic + b_uc + p_u · q_ic.

    A user's state is p_u followed by b_u. It is stored for the users in the fit, and solved by ridge
    regression on the item side for any other history. A fit to the target alone has one column,
    which then stands for them all.
    """

    arrays_by_user: ClassVar[tuple[str, ...]] = ("user_states",)

    @lazy_property
    def n_factors(self) -> int:
        return int(self.arrays["item_factors"].shape[2])

    def states(self, users: Histories) -> Floats:
        states: Floats = self.arrays["user_states"][users.users]
        unsolved = users.users == NEW_USER
        if "visitor_state" in self.arrays and len(visitors := (users.lengths == 0).nonzero()[0]):
            states[visitors], unsolved[visitors] = self.arrays["visitor_state"], False
        for row in unsolved.nonzero()[0]:
            precision, pulls, prior_pull = self._evidence(users.block(slice(row, row + 1)))
            states[row] = np.linalg.solve(precision, pulls.sum(axis=0) + prior_pull)
        return states

    def _evidence(self, user: Histories) -> tuple[Floats, Floats, Floats]:
        """precision · state = the sum of each rating's pull and the prior's."""
        arrays, loadings = self.arrays, self._loadings(user.items)
        weighted, size = arrays["noise_precision"] @ loadings, loadings.shape[2]
        precision = weighted.reshape(-1, size).T @ loadings.reshape(-1, size)
        precision += arrays["prior_precision"] + len(user.items) * arrays["prior_per_rating"]
        residuals = user.ratings @ arrays["columns"] - arrays["item_means"][user.items]
        prior_mean = np.zeros(size)
        if "embedding" in arrays:
            summed = arrays["embedding"][user.items].sum(axis=0, keepdims=True)
            prior_mean = history_features(user.lengths, summed)[0] @ arrays["prior_weights"]
        return precision, np.einsum("rcs,rc->rs", weighted, residuals), arrays["prior_precision"] @ prior_mean

    def _loadings(self, items: Ints) -> Floats:
        """Items × columns × state: how each rating responds to a user's state."""
        factors = self.arrays["item_factors"][items]
        _, n_columns, k = factors.shape
        loadings = np.empty((len(items), n_columns, k + n_columns))
        loadings[:, :, :k], loadings[:, :, k:] = factors, np.eye(n_columns)
        return loadings

    def predict(self, users: Histories, pairs: Pairs) -> Floats:
        arrays = self.arrays
        ratings = _predict(self.states(users), arrays["item_factors"], arrays["item_means"], pairs.starts, pairs.items)
        return np.broadcast_to(ratings, (len(ratings), users.ratings.shape[1]))

    def mix(self, target: Target) -> Scorer:
        arrays, k = self.arrays, self.n_factors
        mix = self._coefficients(target)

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

    def score_items(self, target: Target, items: Ints) -> Callable[[Histories], Floats]:
        mix = self._coefficients(target)
        vectors = np.empty((self.n_factors + len(mix), len(items)), np.float32)
        vectors[: self.n_factors] = np.einsum("c,ick->ki", mix, self.arrays["item_factors"].take(items, axis=0))
        vectors[self.n_factors :] = mix[:, None]
        offsets = self.arrays["item_means"].take(items, axis=0) @ mix
        return lambda users: self.states(users) @ vectors + offsets

    def _coefficients(self, target: Target) -> Floats:
        return np.asarray(target.mix if self.settings.takes_weights else [1], np.float32)

    def explain(self, user: Histories, items: Ints, target: Target) -> Floats:
        """Each rating's share of p_u · q_i. The user's bias lifts every item alike, so it explains none."""
        precision, pulls, _ = self._evidence(user)
        vectors = self._coefficients(target) @ self._loadings(items)
        vectors[:, self.n_factors :] = 0
        shares: Floats = np.linalg.solve(precision, vectors.T).T @ pulls.T
        return shares

    def factors(self, users: Histories, target: Target) -> tuple[Floats, Floats]:
        states, mix, k = self.states(users), self._coefficients(target), self.n_factors
        items = np.column_stack([mix @ self.arrays["item_factors"], self.arrays["item_means"] @ mix])
        return np.column_stack([states[:, :k], states[:, k:] @ mix]), items[:-1]

    def similar(self, item: int) -> Floats:
        """The cosine of the items' vectors, all columns together."""
        vectors = self.arrays["item_factors"][:-1].reshape(self.n_items, -1)
        norms = np.linalg.norm(self.arrays["item_norms"][:-1], axis=1)
        with np.errstate(invalid="ignore"):
            similarities: Floats = vectors @ vectors[item] / (norms * norms[item])
        return similarities


def history_features(counts: Ints, summed: Floats) -> Floats:
    """What is known before any rating is read: how many there are, and of which kind of item or user.

    `summed` adds up the embeddings of those. It is capped softly, so that an odd history stays harmless.
    """
    kind = _FEATURE_LIMIT * np.tanh(summed / (_FEATURE_LIMIT * np.sqrt(counts + 1.0))[:, None])
    return np.column_stack([np.ones(len(counts)), np.log1p(counts) - 3, kind]).astype(np.float32)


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
