"""Biased matrix factorisation by stochastic gradient descent.

Users and items are each cut into groups. Cells of that grid which share no user and no item run side by side.
Neither the grid nor the order of its cells depends on the number of threads, so the model does not either.
"""

from dataclasses import dataclass, replace
from functools import partial
from math import gcd
from typing import Any

import numpy as np
from scipy.linalg import block_diag

from tasteflow.data.training import TrainingSet, noise_for
from tasteflow.errors import InputError
from tasteflow.kernels.arrays import Arrays, Floats, Ints, aligned_zeros, coarsened
from tasteflow.kernels.jit import fixed, kernel
from tasteflow.kernels.simd import load, prefetch, resized, store, total, with_lane
from tasteflow.models.base import Executor
from tasteflow.models.bias.fit import Biases, fit_biases
from tasteflow.models.mf import SgdSettings
from tasteflow.models.shared.factor_fit import factor_arrays, learnt_columns
from tasteflow.text import progress

_GROUPS = 8
_SHUFFLE_BUCKETS = 64
_LOOK_AHEAD = 8
_PIECE = 32
"""Factors updated at a time: as many as fit in the registers."""
_TINY = 1e-12  # keeps a dying factor out of the subnormal range, where arithmetic is slow
_START_SIZE = 0.02
_BIAS_RATE = 0.05
"""As a share of the rate. The biases start at their best values, and larger steps only add noise."""
_LAST_RATE = 0.05
"""The last epoch's rate, as a share of the first's."""


@dataclass(frozen=True)
class _Problem:
    """The ratings as the descent takes them. Fits that differ only in their penalties or rates share one."""

    columns: Floats
    axes: Floats
    unit: float
    biases: Biases
    cells: tuple[Ints, Ints, Ints, Floats]


def _set_up(data: TrainingSet, settings: SgdSettings) -> _Problem:
    users, columns = learnt_columns(data, settings)
    # Aspects share most of their noise (a good day lifts them all). Along their principal axes they
    # do not, so each axis gets a damping of its own, and what one aspect says helps the others.
    axes = _principal_axes(users.ratings)
    users = replace(users, ratings=np.dot(users.ratings, axes.astype(np.float32)))
    biases = fit_biases(users, data.item_counts)
    # In units of the noisiest axis, one penalty suits any data and any number of columns.
    unit = 1.0 if settings.plain else max(float(biases.noise.max()), 0.01) ** 0.5
    centred = (users.ratings - biases.mean) / np.float32(unit)
    groups = _groups(users.lengths), _groups(data.item_counts)
    return _Problem(
        columns, axes, unit, biases, _lay_out(users.starts, users.items, centred, *groups, data.pair_hashes())
    )


def fit(data: TrainingSet, settings: SgdSettings, executor: Executor) -> Arrays:
    problem = data.shared(("sgd", settings.columns, settings.plain), lambda: _set_up(data, settings))
    users, axes, unit, biases = data.histories, problem.axes, problem.unit, problem.biases
    n_columns, k = len(axes), settings.factors

    user_factors = aligned_zeros(len(users), k)
    item_factors = aligned_zeros(data.n_items + 1, n_columns, k)
    noise = noise_for(data.item_hashes, n_columns * k, data.seed).reshape(-1, n_columns, k)
    item_factors[:-1] = noise * (np.float32(_START_SIZE) * (data.item_counts > 0))[:, None, None]
    user_side = _side(users.lengths, biases.users / unit, settings)
    item_side = _side(data.item_counts, biases.items / unit, settings)
    dampings = np.array([biases.user_damping, biases.item_damping], np.float32)

    state = user_factors, user_side, item_factors, item_side
    piece = gcd(k, _PIECE) if k % 8 == 0 else k
    sizes = fixed(k), fixed(piece), fixed(n_columns)
    squares = _run_epochs(partial(_descend, *problem.cells, *state, dampings, *sizes), settings, executor)
    if not np.isfinite(squares).all():
        raise InputError(f"Matrix factorisation diverged with rate = {settings.rate:g}: set a lower one.")

    inward, outward = axes / unit, axes.T * unit
    return factor_arrays(
        user_factors=coarsened(user_factors),
        user_biases=user_side[:, 2:] @ outward,
        item_factors=coarsened(outward.T.astype(np.float32) @ item_factors),
        item_means=(np.vstack([item_side[:, 2:], np.zeros(n_columns)]) + biases.mean / unit) @ outward,
        columns=problem.columns,
        noise_precision=inward @ inward.T,
        prior_precision=block_diag(np.eye(k) * max(settings.prior or 0, 1e-3), inward * biases.user_damping @ inward.T),
        prior_per_rating=block_diag(np.eye(k) * settings.l2, np.zeros((n_columns, n_columns))),
    ) | {"training_error": np.sqrt(squares / max(len(users.items) * n_columns, 1)) * unit}


def _principal_axes(ratings: Floats) -> Floats:
    """As columns, each with a fixed sign, so that a little more data changes them only a little."""
    covariance = np.atleast_2d(np.cov(ratings.T)) if len(ratings) > 1 else np.eye(ratings.shape[1])
    axes: Floats = np.linalg.eigh(covariance).eigenvectors
    return np.where(np.arange(1, len(axes) + 1) @ axes < 0, -axes, axes)


def _side(counts: Ints, biases: Floats, settings: SgdSettings) -> Floats:
    """A row for each user or item: the penalty on its vector, one over its count, and its biases."""
    share = 1 / np.maximum(counts, 1)
    return np.column_stack([settings.l2 + (settings.prior or 0) * share, share, biases]).astype(np.float32)


def _groups(counts: Ints) -> Ints:
    """Consecutive IDs stay together, so that two threads seldom write to one cache line."""
    before = np.cumsum(counts) - counts
    groups: Ints = np.minimum(before * _GROUPS // max(int(counts.sum()), 1), _GROUPS - 1)
    return groups


def _run_epochs(step: partial[None], settings: SgdSettings, executor: Executor) -> Floats:
    """Returns each epoch's summed squared error."""
    rates = settings.rate * np.linspace(1, 1 if settings.plain else _LAST_RATE, settings.epochs)
    errors = np.zeros((settings.epochs, _GROUPS))
    # A thread with a run of `size` user groups keeps the same item groups for `size` turns, and waits for no one.
    size = max(1, _GROUPS >> (executor.threads.bit_length() - 1))
    runs = [(start, start + size) for start in range(0, _GROUPS, size)]
    for epoch, rate in enumerate(rates.astype(np.float32)):
        for turns in runs:
            executor.map(partial(step, rate, errors[epoch], turns), runs)
        progress.advance(epoch + 1, settings.epochs)
    totals: Floats = errors.sum(axis=1)
    return totals


@kernel
def _lay_out(
    starts: Ints, items: Ints, ratings: Floats, user_groups: Ints, item_groups: Ints, hashes: Ints
) -> tuple[Ints, Ints, Ints, Floats]:
    """Sort the ratings by cell, and within a cell by hash. Returns where each cell starts, and them."""
    buckets = np.empty(len(items), np.uint32)
    places = np.zeros(_GROUPS * _GROUPS * _SHUFFLE_BUCKETS + 2, np.int64)
    for user in range(len(starts) - 1):
        for at in range(starts[user], starts[user + 1]):
            cell = user_groups[user] * _GROUPS + item_groups[items[at]]
            buckets[at] = cell * _SHUFFLE_BUCKETS + np.uint32(hashes[at]) % _SHUFFLE_BUCKETS
            places[buckets[at] + 2] += 1
    for at in range(2, len(places)):
        places[at] += places[at - 1]
    cell_users, cell_items = np.empty(len(items), np.uint32), np.empty(len(items), np.uint32)
    cell_ratings = np.empty(ratings.shape, np.float32)
    for user in range(len(starts) - 1):
        for at in range(starts[user], starts[user + 1]):
            place = places[buckets[at] + 1]
            places[buckets[at] + 1] += 1
            cell_users[place], cell_items[place] = user, items[at]
            for column in range(ratings.shape[1]):
                cell_ratings[place, column] = ratings[at, column]
    return places[::_SHUFFLE_BUCKETS].copy(), cell_users, cell_items, cell_ratings


@kernel
def _descend(
    cell_starts: Ints,
    users: Ints,
    items: Ints,
    ratings: Floats,
    user_factors: Floats,
    user_side: Floats,
    item_factors: Floats,
    item_side: Floats,
    dampings: Floats,
    factors: tuple[int, ...],
    piece: tuple[int, ...],
    columns: tuple[int, ...],
    rate: np.float32,
    squares: Floats,
    turns: tuple[int, int],
    groups: tuple[int, int],
) -> None:
    """At each turn, one pass over the cells (g, g xor turn), for a run of user groups g.

    A step must wait for its dot products, so those of the next rating are begun first. They are
    done again if this step then changes them, which leaves it plain SGD.
    """
    k, n_columns, one = len(factors), len(columns), np.float32(1)
    bias_rate = min(rate * np.float32(_BIAS_RATE), np.float32(0.005))
    user_damping, item_damping = load(dampings, 0, columns), load(dampings, n_columns, columns)
    moves = np.empty(n_columns, np.float32)
    for turn in range(turns[0], turns[1]):
        for group in range(groups[0], groups[1]):
            cell = group * _GROUPS + (group ^ turn)
            first, last, summed = cell_starts[cell], cell_starts[cell + 1], 0.0
            products, stale = user_damping, True
            for at in range(first, last):
                user, item = np.int64(users[np.uint64(at)]), np.int64(items[np.uint64(at)])
                if stale:
                    products = _products(user_factors, item_factors, user, item, factors, columns)
                user_at, item_at = user * (2 + n_columns), item * (2 + n_columns)
                user_bias, item_bias = load(user_side, user_at + 2, columns), load(item_side, item_at + 2, columns)
                error = load(ratings, at * n_columns, columns) - user_bias - item_bias - products

                ahead, following = np.uint64(min(at + _LOOK_AHEAD, last - 1)), np.uint64(min(at + 1, last - 1))
                prefetch(user_factors, np.int64(users[ahead]) * k, factors)
                prefetch(item_side, np.int64(items[ahead]) * (2 + n_columns), columns)
                for column in range(n_columns):
                    prefetch(item_factors, (np.int64(items[ahead]) * n_columns + column) * k, factors)
                next_user, next_item = np.int64(users[following]), np.int64(items[following])
                products = _products(user_factors, item_factors, next_user, next_item, factors, columns)
                stale = (next_user == user) | (next_item == item)

                summed += total(error * error)
                user_pull = user_damping * user_side[np.uint64(user), 1] * user_bias
                item_pull = item_damping * item_side[np.uint64(item), 1] * item_bias
                store(user_side, user_at + 2, user_bias + (error - user_pull) * bias_rate)
                store(item_side, item_at + 2, item_bias + (error - item_pull) * bias_rate)
                # Dividing, where the usual step subtracts, cannot overshoot however strong the penalty.
                keep_user = one / (one + rate * user_side[np.uint64(user), 0])
                keep_item = one / (one + rate * item_side[np.uint64(item), 0])
                store(moves, 0, error * rate)
                for start in range(0, k, len(piece)):
                    p = moved = load(user_factors, user * k + start, piece)
                    for column in range(n_columns):
                        place, move = (item * n_columns + column) * k + start, moves[column]
                        q = load(item_factors, place, piece)
                        store(item_factors, place, (q + p * move) * keep_item + _TINY)
                        moved = moved + q * move
                    store(user_factors, user * k + start, moved * keep_user + _TINY)
            squares[group] += summed


@kernel
def _products(
    user_factors: Floats,
    item_factors: Floats,
    user: np.int64,
    item: np.int64,
    factors: tuple[int, ...],
    columns: tuple[int, ...],
) -> Any:
    """The user's vector times the item's, with a lane for each column."""
    k, n_columns = len(factors), len(columns)
    p = load(user_factors, user * k, factors)
    products = resized(p, columns)
    for column in range(n_columns):
        products = with_lane(products, column, total(p * load(item_factors, (item * n_columns + column) * k, factors)))
    return products
