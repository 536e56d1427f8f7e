"""The Gibbs sampler of `bayes-mf`: its state, its priors, and one sweep over them."""

from collections.abc import Iterator
from functools import reduce
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from tasteflow.data.feedback import informative
from tasteflow.data.histories import Histories
from tasteflow.data.training import TrainingSet, noise_for
from tasteflow.kernels.arrays import Arrays, Floats, aligned_zeros, even_blocks
from tasteflow.kernels.partitions import by_partition
from tasteflow.models.base import Executor
from tasteflow.models.bayes_mf.axes import LEAST_NOISE, OnAxes
from tasteflow.models.bayes_mf.gibbs_steps import NORMALS, Blocks, Priors, items_step, users_step
from tasteflow.models.bias.fit import fit_biases
from tasteflow.models.shared.factors import history_features

_EMBEDDING_SIZE = 16
_FEATURE_PENALTY = 50.0
_NOISE_PRIOR = 20.0
"""How firmly each user's noise level is held to the common one."""
_START_SIZE = 0.05
_ROWS_TO_ADD = 4_096


def _embed(data: TrainingSet) -> tuple[Floats, Floats, Floats]:
    """From the leading singular vectors of who rated what: the items' embedding, and both sides' sums."""
    users = data.histories

    def rated() -> Iterator[tuple[slice, Any]]:
        for part, rows, _ in users.partitions():
            ones = np.ones(len(part.items), np.float32)
            yield rows, csr_array((ones, part.items, part.starts), (len(part), data.n_items))

    def to_users(by_item: Floats) -> Floats:
        return np.concatenate([matrix @ by_item for _, matrix in rated()])

    def to_items(by_user: Floats) -> Floats:
        sums: Floats = reduce(np.add, (matrix.T @ by_user[rows] for rows, matrix in rated()))
        return sums

    user_scale = ((users.lengths + 1.0) ** -0.5).astype(np.float32)[:, None]
    item_scale = ((data.item_counts + 1.0) ** -0.25).astype(np.float32)[:, None]
    vectors = noise_for(data.item_hashes, min(_EMBEDDING_SIZE, data.n_items), data.seed + 1)
    for _ in range(5):
        vectors = np.linalg.qr(item_scale * to_items(user_scale**2 * to_users(item_scale * vectors))).Q

    def spread(values: Floats) -> Floats:
        sizes: Floats = np.maximum(np.sqrt(np.mean(values**2, axis=0)), 1e-4)
        return sizes

    embedding = item_scale * vectors
    embedding /= spread(user_scale * to_users(embedding))
    user_sums = to_users(embedding)
    item_sums = to_items(user_scale**1.5 * user_sums)
    return embedding, user_sums, item_sums / spread(item_scale**2 * item_sums)


class _Regression:
    """A side's prior mean, as a regression of its values on its features."""

    def __init__(self, features: Floats, n_values: int) -> None:
        self.features = features
        gram = (features.T @ features).astype(float)
        self._covariance = np.linalg.inv(gram + _FEATURE_PENALTY * np.eye(len(gram)))
        self._root = np.linalg.cholesky(self._covariance)
        self.weights: Floats = np.zeros((len(gram), n_values), np.float32)

    def draw(self, cross: Floats, precision: Floats, random: np.random.Generator) -> None:
        """`cross` is features' × values; `precision` is that of the values about their prior mean."""
        noise = random.standard_normal(cross.shape) @ np.linalg.cholesky(np.linalg.inv(precision)).T
        self.weights = (self._covariance @ cross + self._root @ noise).astype(np.float32)


class GibbsSampler:
    """The sampler's state. Its blocks do not depend on the number of threads, so its draws do not either."""

    def __init__(self, ratings: OnAxes, width: int) -> None:
        data, users = ratings.data, ratings.data.histories
        n_users, n_items, n_axes, k = len(users), data.n_items, len(ratings.axes), width - 1
        self.width, self._seed, self._lengths = width, data.seed, users.lengths
        self._random = np.random.default_rng(data.seed)
        # Drawing a new normal for every value would take longer than the rest of a sweep.
        self._normals = self._random.standard_normal(NORMALS + (n_axes + 1) * width, np.float32)

        self.embedding, user_sums, item_sums = _embed(data)
        self._user_means = _Regression(by_partition(history_features, users.lengths, user_sums), k + n_axes)
        self._item_means = _Regression(history_features(data.item_counts, item_sums), n_axes * width)

        self._heard = informative(data.item_counts).astype(np.float32)
        by_user = self._user_means.features, data.user_hashes, np.ones(n_users)
        by_item = self._item_means.features, data.item_hashes, self._heard
        self._user_blocks = Blocks.cut(users.lengths, ratings.by_user, *by_user)
        self._item_blocks = Blocks.cut(data.item_counts, ratings.by_item, *by_item)

        biases = fit_biases(Histories(*ratings.by_user(slice(0, n_users)), users.users), data.item_counts)
        self._user_rows, self._user_biases = aligned_zeros(n_users, width), biases.users.astype(np.float32)
        self._user_rows[:] = noise_for(data.user_hashes, width, data.seed)
        self._user_rows[:, k] = 1
        self._item_rows = aligned_zeros(n_items, width, n_axes)
        self._item_rows.reshape(n_items, -1)[:] = _START_SIZE * noise_for(data.item_hashes, n_axes * width, data.seed)
        self._item_rows[:, k] = biases.items
        self._user_prior = np.diag([*np.ones(k), *biases.user_damping]).astype(np.float32)
        self._item_prior = np.full((width, n_axes), _START_SIZE**-2, np.float32)
        self._item_prior[k] = biases.item_damping
        self._axis_precision, self._user_precision = np.ones(n_axes, np.float32), np.ones(n_users, np.float32)
        self.means: Arrays = {
            "users": np.zeros((n_users, k + n_axes), np.float32),
            "items": np.zeros_like(self._item_rows),
        }

    def sweep(self, executor: Executor, number: int, share: float) -> Floats:
        """Draw everything once, and add `share` of it to the means. Returns each axis's squared error."""
        assert executor.passes
        random, lengths, n_ratings = self._random, self._lengths, int(self._lengths.sum())
        users, items = {"user_rows": self._user_rows, "user_biases": self._user_biases}, {"item_rows": self._item_rows}
        salt = self._seed << 32 | 2 * number

        def shared() -> Arrays:
            return {"user_precision": self._user_precision, "normals": self._normals}

        priors = Priors(self._user_means.weights, self._user_prior, self._axis_precision, salt)
        *sums, errors = zip(
            *executor.passes(users_step, self._user_blocks, users, items | shared(), priors), strict=True
        )
        (cross, scatter), squares = (np.sum(parts, axis=0) for parts in sums), np.concatenate(errors)
        self._user_means.draw(cross, self._user_prior, random)
        size, n_axes = len(scatter), len(self._axis_precision)
        guess = np.diag([1.0] * (size - n_axes) + [0.1] * n_axes)
        self._user_prior = np.linalg.inv((scatter + size * guess) / (len(lengths) + size)).astype(np.float32)

        levels = random.gamma(_NOISE_PRIOR + lengths * n_axes / 2) / (_NOISE_PRIOR + squares @ self._axis_precision / 2)
        self._user_precision = (levels * (n_ratings + 1) / (levels @ lengths + 1)).astype(np.float32)
        noise = self._user_precision @ squares + LEAST_NOISE * n_ratings
        self._axis_precision = (random.gamma(1 + n_ratings / 2, size=n_axes) / (1 + noise / 2)).astype(np.float32)

        priors = Priors(self._item_means.weights, self._item_prior, self._axis_precision, salt + 1)
        drawn_items = executor.passes(items_step, self._item_blocks, items, users | shared(), priors)
        cross, scatter = (np.sum(parts, axis=0) for parts in zip(*drawn_items, strict=True))
        self._item_means.draw(cross, np.diag(self._item_prior.ravel()), random)
        precision = random.gamma(1 + self._heard.sum() / 2, size=len(scatter)) / (1e-3 + scatter / 2)
        self._item_prior = precision.reshape(self._item_prior.shape).astype(np.float32)

        if share:
            k, means = self.width - 1, self.means
            pairs = (means["items"], self._item_rows), (means["users"][:, :k], self._user_rows[:, :k])
            parts = [*pairs, (means["users"][:, k:], self._user_biases)]
            pieces = [(mean[rows], each[rows]) for mean, each in parts for rows in even_blocks(len(mean), _ROWS_TO_ADD)]
            executor.map(lambda piece: np.add(piece[0], np.float32(share) * piece[1], out=piece[0]), pieces)
        drawn = {
            "user_weights": self._user_means.weights,
            "item_weights": self._item_means.weights,
            "user_prior": self._user_prior,
            "axis_precision": self._axis_precision,
        }
        self.means |= {name: self.means.get(name, 0) + share * values for name, values in drawn.items()}
        mean_squares: Floats = squares.sum(axis=0) / max(n_ratings, 1)
        return mean_squares
