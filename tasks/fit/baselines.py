"""Fits for `popular` and `bias`. The other rating models start from the same biases."""

from dataclasses import dataclass

import numpy as np
from tasteflow.tasks.fit.data import FitData

from tasteflow.arrays import Arrays, Floats, Ints, Mask, frozen
from tasteflow.histories import Histories
from tasteflow.jit import fixed, kernel
from tasteflow.models.baselines import BiasSettings, PopularSettings
from tasteflow.scale import HIGHEST, LOWEST

_SWEEPS = 10
_FIRST_DAMPING = 4.0
_DAMPING_RANGE = (0.3, 100.0)
_LEAST_VARIANCE = 1e-6


def fit_popular(data: FitData, settings: PopularSettings) -> Arrays:
    return {"counts": data.item_counts}


def fit_bias(data: FitData, settings: BiasSettings) -> Arrays:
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
    user_counts, counts = histories.lengths[:, None], item_counts[:, None]
    user_damping, item_damping = (
        np.full(n_columns, _FIRST_DAMPING if given is None else given)
        for given in (settings.user_damping, settings.item_damping)
    )
    users, items = np.zeros((len(histories), n_columns)), np.zeros((len(counts), n_columns))
    noise = np.ones(n_columns)
    if not n_ratings:
        return Biases(np.full(n_columns, (LOWEST + HIGHEST) / 2), users, items, user_damping, item_damping, noise)
    mean = np.einsum("rc->c", histories.ratings, dtype=np.float64) / n_ratings
    for _ in range(_SWEEPS):
        item_sums, squares = _sweep(
            histories.starts, histories.items, histories.ratings, frozen(items + mean), user_damping, users,
            fixed(n_columns),
        )  # fmt: skip
        # The mean is that of a typical item, not of a typical rating: the best guess for an unknown one.
        item_sums += counts * items
        trust = (counts > 0) / np.maximum(counts + item_damping, _LEAST_VARIANCE)
        shift = (item_sums * trust).sum(axis=0) / (counts * trust).sum(axis=0)
        mean += shift
        items = (item_sums - counts * shift) * trust
        user_trust = (user_counts > 0) / np.maximum(user_counts + user_damping, _LEAST_VARIANCE)
        fitted = (counts * trust).sum(axis=0) + (user_counts * user_trust).sum(axis=0)
        noise = np.maximum(squares / np.maximum(n_ratings - fitted, 1), _LEAST_VARIANCE)
        if settings.user_damping is None:
            user_damping = _damping(users, user_counts, user_trust, noise)
        if settings.item_damping is None:
            item_damping = _damping(items, counts, trust, noise)
    return Biases(mean, users, items, user_damping, item_damping, noise)


def informative(counts: Ints) -> Mask:
    """Who says how much users or items differ. One rating says little, and a bot can invent any number of those."""
    return counts >= (2 if np.count_nonzero(counts >= 2) >= 20 else 0)


def _damping(biases: Floats, counts: Ints, trust: Floats, noise: Floats) -> Floats:
    """MacKay's update. counts × trust is the share of each bias that its ratings decide."""
    heard = informative(counts)
    variance = np.einsum("ic,ic->c", biases * heard, biases) / (counts * trust * heard).sum(axis=0)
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
    """Solve the users' biases in place. Returns each item's summed residual, and the squared error."""
    item_sums, squares = np.zeros(item_means.shape), np.zeros(len(columns))
    for user in range(len(starts) - 1):
        rated, given = items[starts[user] : starts[user + 1]], ratings[starts[user] : starts[user + 1]]
        for column in range(len(columns) if len(rated) else 0):
            total = 0.0
            for j in range(len(rated)):
                total += given[j, column] - item_means[rated[j], column]
            bias = user_biases[user, column] = total / (len(rated) + damping[column])
            total = 0.0
            for j in range(len(rated)):
                error = given[j, column] - item_means[rated[j], column] - bias
                item_sums[rated[j], column] += error
                total += error * error
            squares[column] += total
    return item_sums, squares
