"""The fit for `bias`. The other rating models start from the same biases."""

from dataclasses import dataclass

import numpy as np

from tasteflow.data.feedback import informative
from tasteflow.data.histories import Histories
from tasteflow.data.scale import MIDDLE
from tasteflow.data.training import TrainingSet
from tasteflow.kernels.arrays import Arrays, Floats, Ints, Mask
from tasteflow.kernels.jit import fixed, kernel
from tasteflow.kernels.simd import load, store
from tasteflow.models.base import Executor
from tasteflow.models.bias import BiasSettings

_SWEEPS = 10
_FIRST_DAMPING = 4.0
_DAMPING_RANGE = (0.3, 100.0)
_MOST_DAMPING = 1e20
"""As good as infinite, and safe in float32."""
_LEAST_VARIANCE = 1e-6


def fit(data: TrainingSet, settings: BiasSettings, executor: Executor) -> Arrays:
    return fit_biases(data.histories, data.item_counts, settings).arrays()


@dataclass(frozen=True)
class Biases:
    """Each has a value for every rating column."""

    mean: Floats
    users: Floats
    items: Floats
    user_damping: Floats
    item_damping: Floats
    noise: Floats
    """The variance that the biases leave unexplained."""

    def arrays(self) -> Arrays:
        return {
            "item_means": np.vstack([self.items + self.mean, self.mean]).astype(np.float32),
            "user_damping": self.user_damping.astype(np.float32),
        }


def fit_biases(histories: Histories, item_counts: Ints, settings: BiasSettings | None = None) -> Biases:
    """Alternate between users and items.

    A damping left unset is the ratio of the noise's variance to the biases', re-estimated after
    each sweep (empirical Bayes), so it suits the data without any search.
    """
    settings = settings or BiasSettings()
    n_ratings, n_columns = histories.ratings.shape
    # Here a side's arrays are columns × IDs, as NumPy is slow along a short last axis.
    user_counts, counts = histories.lengths.astype(np.float32), item_counts.astype(np.float32)
    user_damping, item_damping = (
        np.full((n_columns, 1), _FIRST_DAMPING if given is None else min(given, _MOST_DAMPING), np.float32)
        for given in (settings.user_damping, settings.item_damping)
    )
    users = np.zeros((len(histories), n_columns), np.float32)
    items: Floats = np.zeros((n_columns, len(counts)), np.float32)
    mean, noise = np.full((n_columns, 1), MIDDLE, np.float32), np.ones((n_columns, 1), np.float32)
    if n_ratings:
        mean[:, 0] = np.einsum("rc->c", histories.ratings, dtype=np.float64) / n_ratings
    heard_users, heard_items = informative(histories.lengths), informative(item_counts)
    for _ in range(_SWEEPS if n_ratings else 0):
        sums, squares = _sweep(
            histories.starts, histories.items, histories.ratings, (items + mean).T.copy(), user_damping.ravel(), users,
            fixed(n_columns),
        )  # fmt: skip
        item_sums = counts * items + sums.T
        trust, user_trust = _trust(counts, item_damping), _trust(user_counts, user_damping)
        # The mean is that of a typical item, not of a typical rating: the best guess for an unknown one.
        shift = _total(item_sums * trust) / _total(counts * trust)
        mean += shift
        items = (item_sums - counts * shift) * trust
        freedom = np.maximum(n_ratings - _total(counts * trust) - _total(user_counts * user_trust), 1)
        noise = np.maximum(_total(squares.T.copy()) / freedom, _LEAST_VARIANCE)
        if settings.user_damping is None:
            user_damping = _damping(users.T.copy(), heard_users, user_counts * user_trust, noise)
        if settings.item_damping is None:
            item_damping = _damping(items, heard_items, counts * trust, noise)
    return Biases(mean.ravel(), users, items.T.copy(), user_damping.ravel(), item_damping.ravel(), noise.ravel())


def _total(values: Floats) -> Floats:
    totals: Floats = values.sum(axis=1, keepdims=True)
    return totals


def _trust(counts: Floats, damping: Floats) -> Floats:
    """Times the count, it is the share of a bias that its ratings decide."""
    trust: Floats = np.minimum(counts, 1) / (counts + np.maximum(damping, _LEAST_VARIANCE))
    return trust


def _damping(biases: Floats, heard: Mask, decided: Floats, noise: Floats) -> Floats:
    """MacKay's update."""
    weights = heard.astype(np.float32)
    variance = _total(biases * biases * weights) / _total(decided * weights)
    damping: Floats = np.clip(noise / np.maximum(variance, _LEAST_VARIANCE), *_DAMPING_RANGE)
    return damping


@kernel
def _sweep(
    starts: Ints,
    items: Ints,
    ratings: Floats,
    item_means: Floats,
    damping: Floats,
    user_biases: Floats,
    columns: tuple[int, ...],
) -> tuple[Floats, Floats]:
    """Solve the users' biases in place. Returns each item's summed residual, and each user's squared error."""
    width = len(columns)
    item_sums, squares = np.zeros(item_means.shape, np.float32), np.zeros(user_biases.shape, np.float32)
    for user in range(len(starts) - 1):
        first, last = starts[user], starts[user + 1]
        if first == last:
            continue
        total = summed = load(squares, user * width, columns)
        for at in range(first, last):
            total = total + (
                load(ratings, at * width, columns) - load(item_means, items[np.uint64(at)] * width, columns)
            )
        bias = total / (load(damping, 0, columns) + (last - first))
        for at in range(first, last):
            place = items[np.uint64(at)] * width
            error = load(ratings, at * width, columns) - load(item_means, place, columns) - bias
            store(item_sums, place, load(item_sums, place, columns) + error)
            summed = summed + error * error
        store(user_biases, user * width, bias)
        store(squares, user * width, summed)
    return item_sums, squares
