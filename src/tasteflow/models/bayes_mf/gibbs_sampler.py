"""The Gibbs sampler of `bayes-mf`: its state, its priors, and one sweep over them."""

import numpy as np
from scipy.sparse import csr_array

from tasteflow.data.feedback import informative
from tasteflow.data.histories import Histories
from tasteflow.data.training import TrainingSet, noise_for, scramble
from tasteflow.kernels.arrays import Arrays, Floats, Ints, aligned_zeros, balanced_blocks, frozen
from tasteflow.kernels.graph import Graph
from tasteflow.models.base import Executor
from tasteflow.models.bayes_mf.gibbs_kernels import draw_items, draw_users, shape_of
from tasteflow.models.bias.fit import fit_biases
from tasteflow.models.shared.factors import history_features

_EMBEDDING_SIZE = 16
_FEATURE_PENALTY = 50.0
_NOISE_PRIOR = 20.0
"""How firmly each user's noise level is held to the common one."""
LEAST_NOISE = 0.01
_START_SIZE = 0.05
_NORMALS = 1 << 18
_WORK_PER_BLOCK = 60_000


def _embed(data: TrainingSet) -> tuple[Floats, Floats, Floats]:
    """From the leading singular vectors of who rated what: the items' embedding, and both sides' sums."""
    users = data.histories
    rated = csr_array((np.ones(len(users.items), np.float32), users.items, users.starts), (len(users), data.n_items))
    user_scale = ((users.lengths + 1.0) ** -0.5).astype(np.float32)[:, None]
    item_scale = ((data.item_counts + 1.0) ** -0.25).astype(np.float32)[:, None]
    vectors = noise_for(data.item_hashes, min(_EMBEDDING_SIZE, data.n_items), data.seed + 1)
    for _ in range(5):
        vectors = np.linalg.qr(item_scale * (rated.T @ (user_scale**2 * (rated @ (item_scale * vectors))))).Q

    def spread(values: Floats) -> Floats:
        sizes: Floats = np.maximum(np.sqrt(np.mean(values**2, axis=0)), 1e-4)
        return sizes

    embedding = item_scale * vectors
    embedding /= spread(user_scale * (rated @ embedding))
    user_sums = rated @ embedding
    item_sums = rated.T @ (user_scale**1.5 * user_sums)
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

    def __init__(self, data: TrainingSet, users: Histories, width: int) -> None:
        n_users, n_items, n_axes, k = len(users), data.n_items, users.ratings.shape[1], width - 1
        self.width, self._data, self._users, self._shape = width, data, users, shape_of(width, n_axes)
        starts, order, _ = Graph.of_links(
            users.items, np.arange(len(users.items), dtype=np.uint32), data.target, n_items
        )
        self._by_item = starts, frozen(users.rows.take(order)), frozen(users.ratings.take(order, axis=0))
        self._user_blocks, self._item_blocks = (
            balanced_blocks(counts + 10, 2 * (1 + int(counts.sum() + 10 * len(counts)) // (2 * _WORK_PER_BLOCK)))
            for counts in (users.lengths, data.item_counts)
        )
        self._random = np.random.default_rng(data.seed)
        # Drawing a new normal for every value would take longer than the rest of a sweep.
        self._normals = self._random.standard_normal(_NORMALS + (n_axes + 1) * width, np.float32)

        self.embedding, user_sums, item_sums = _embed(data)
        self._user_means = _Regression(history_features(users.lengths, user_sums), k + n_axes)
        self._item_means = _Regression(history_features(data.item_counts, item_sums), n_axes * width)

        biases = fit_biases(users, data.item_counts)
        self._user_rows, self._user_biases = aligned_zeros(n_users, width), biases.users.astype(np.float32)
        self._user_rows[:] = noise_for(data.user_hashes, width, data.seed)
        self._user_rows[:, k] = 1
        self._item_rows = aligned_zeros(n_items, width, n_axes)
        self._item_rows.reshape(n_items, -1)[:] = _START_SIZE * noise_for(data.item_hashes, n_axes * width, data.seed)
        self._item_rows[:, k] = biases.items
        self._user_prior = np.diag([*np.ones(k), *biases.user_damping]).astype(np.float32)
        self._item_prior = np.full((width, n_axes), _START_SIZE**-2, np.float32)
        self._item_prior[k] = biases.item_damping
        self._heard = informative(data.item_counts).astype(np.float32)
        self._axis_precision, self._user_precision = np.ones(n_axes, np.float32), np.ones(n_users, np.float32)
        self._squares = np.zeros((n_users, n_axes), np.float32)
        self.means: Arrays = {
            "users": np.zeros((n_users, k + n_axes), np.float32),
            "items": np.zeros_like(self._item_rows),
        }

    def sweep(self, executor: Executor, number: int, share: float) -> Floats:
        """Draw everything once, and add `share` of it to the means. Returns each axis's squared error."""
        self._number, self._share = number, np.float32(share)
        random, n_ratings = self._random, len(self._users.items)

        cross, scatter = _summed(executor.map(self._draw_users, self._user_blocks))
        self._user_means.draw(cross, self._user_prior, random)
        size, n_axes = len(scatter), len(self._axis_precision)
        guess = np.diag([1.0] * (size - n_axes) + [0.1] * n_axes)
        self._user_prior = np.linalg.inv((scatter + size * guess) / (len(self._users) + size)).astype(np.float32)

        lengths = self._users.lengths
        levels = random.gamma(_NOISE_PRIOR + lengths * n_axes / 2) / (
            _NOISE_PRIOR + self._squares @ self._axis_precision / 2
        )
        self._user_precision = (levels * (n_ratings + 1) / (levels @ lengths + 1)).astype(np.float32)
        errors = self._user_precision @ self._squares + LEAST_NOISE * n_ratings
        self._axis_precision = (random.gamma(1 + n_ratings / 2, size=n_axes) / (1 + errors / 2)).astype(np.float32)

        cross, scatter = _summed(executor.map(self._draw_items, self._item_blocks))
        self._item_means.draw(cross, np.diag(self._item_prior.ravel()), random)
        precision = random.gamma(1 + self._heard.sum() / 2, size=len(scatter)) / (1e-3 + scatter / 2)
        self._item_prior = precision.reshape(self._item_prior.shape).astype(np.float32)

        drawn = {
            "user_weights": self._user_means.weights,
            "item_weights": self._item_means.weights,
            "user_prior": self._user_prior,
            "axis_precision": self._axis_precision,
        }
        self.means |= {name: self.means.get(name, 0) + share * values for name, values in drawn.items()}
        mean_squares: Floats = self._squares.sum(axis=0) / max(n_ratings, 1)
        return mean_squares

    def _draw_users(self, block: slice) -> tuple[Floats, Floats]:
        users, features = self._users, self._user_means.features[block]
        prior = features @ self._user_means.weights
        draw_users(
            users.starts[block.start : block.stop + 1], users.items, users.ratings,
            self._user_rows[block], self._user_biases[block], self._item_rows,
            self._axis_precision, self._user_precision[block], prior, self._user_prior,
            self._normals, self._normal_starts(self._data.user_hashes[block], 0), self._squares[block], *self._shape,
        )  # fmt: skip
        states = np.hstack([self._user_rows[block, :-1], self._user_biases[block]])
        self.means["users"][block] += self._share * states
        away = states - prior
        return (features.T @ states).astype(float), (away.T @ away).astype(float)

    def _draw_items(self, block: slice) -> tuple[Floats, Floats]:
        (starts, raters, ratings), rows = self._by_item, self._item_rows[block]
        features = self._item_means.features[block]
        prior = features @ self._item_means.weights
        draw_items(
            starts[block.start : block.stop + 1], raters, ratings, self._user_rows, self._user_biases, rows,
            self._axis_precision, self._user_precision, prior.reshape(rows.shape),
            self._item_prior, self._normals, self._normal_starts(self._data.item_hashes[block], 1), *self._shape,
        )  # fmt: skip
        self.means["items"][block] += self._share * rows
        values = rows.reshape(len(rows), -1)
        prior -= values
        return (features.T @ values).astype(float), (self._heard[block] @ np.square(prior, out=prior)).astype(float)

    def _normal_starts(self, hashes: Ints, side: int) -> Ints:
        salt = np.uint64(self._data.seed << 32 | 2 * self._number + side)
        starts: Ints = scramble(hashes + salt) % np.uint64(_NORMALS)
        return starts


def _summed(blocks: list[tuple[Floats, Floats]]) -> list[Floats]:
    return [np.sum(parts, axis=0) for parts in zip(*blocks, strict=True)]
