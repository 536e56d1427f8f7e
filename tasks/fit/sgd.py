"""Biased matrix factorisation by stochastic gradient descent.

One fit is one Dask task that owns its arrays. Users and items are each cut into groups; cells of that
grid which share no user and no item run side by side on threads. Neither the grid nor the order of
its cells depends on the number of threads, so the model does not either.
"""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.linalg import block_diag
from tasteflow.tasks.cluster import Team, run_alone
from tasteflow.tasks.fit.baselines import fit_biases
from tasteflow.tasks.fit.data import FitData, noise_for
from tasteflow.tasks.fit.factors import factor_arrays, learnt_columns
from tasteflow.tasks.fit.simd import load, prefetch, store, total

from tasteflow import progress
from tasteflow.arrays import Arrays, Floats, Ints, aligned_zeros, balanced_blocks
from tasteflow.errors import InputError
from tasteflow.jit import fixed, kernel
from tasteflow.models.factors import SgdSettings

_GROUPS = 8
_SHUFFLE_BUCKETS = 64
_LOOK_AHEAD = 8
_TINY = 1e-12  # keeps a dying factor out of the subnormal range, where arithmetic is slow
_START_SIZE = 0.02
_BIAS_RATE = 0.05
"""As a share of the rate. The biases start at their best values, and larger steps only add noise."""
_LAST_RATE = 0.05
"""The last epoch's rate, as a share of the first's."""


def fit(data: FitData, settings: SgdSettings) -> Arrays:
    return run_alone(_fit, data, settings)


def _fit(data: FitData, settings: SgdSettings) -> Arrays:
    users, columns = learnt_columns(data, settings)
    n_columns, k = columns.shape[1], settings.factors
    # Aspects share most of their noise (a good day lifts them all). Along their principal axes they
    # do not, so each axis gets a damping of its own, and what one aspect says helps the others.
    axes = _principal_axes(users.ratings)
    users = replace(users, ratings=users.ratings @ axes.astype(np.float32))
    biases = fit_biases(users, data.item_counts)
    # In units of the noisiest axis, one penalty suits any data and any number of columns.
    unit = 1.0 if settings.plain else max(biases.noise.max(), 0.01) ** 0.5

    user_factors = aligned_zeros(len(users), k)
    item_factors = aligned_zeros(data.n_items + 1, n_columns, k)
    noise = noise_for(data.item_hashes, n_columns * k, data.seed).reshape(-1, n_columns, k)
    item_factors[:-1] = noise * (np.float32(_START_SIZE) * (data.item_counts > 0))[:, None, None]
    user_side = _side(users.lengths, biases.users / unit, settings)
    item_side = _side(data.item_counts, biases.items / unit, settings)
    dampings = np.array([biases.user_damping, biases.item_damping], np.float32)
    centred = (users.ratings - biases.mean.astype(np.float32)) / np.float32(unit)
    groups = _groups(users.lengths), _groups(data.item_counts)
    cells = _lay_out(users.starts, users.items, centred, *groups, data.pair_hashes())

    state = user_factors, user_side, item_factors, item_side
    squares = _run_epochs(partial(_descend, *cells, *state, dampings, fixed(k), fixed(n_columns)), settings)
    if not np.isfinite(squares).all():
        raise InputError(f"Matrix factorisation diverged with rate = {settings.rate:g}: set a lower one.")

    inward, outward = axes / unit, axes.T * unit
    return factor_arrays(
        user_factors=user_factors,
        user_biases=user_side[:, 2:] @ outward,
        item_factors=outward.T.astype(np.float32) @ item_factors,
        item_means=(np.vstack([item_side[:, 2:], np.zeros(n_columns)]) + biases.mean / unit) @ outward,
        columns=columns,
        noise_precision=inward @ inward.T,
        prior_precision=block_diag(np.eye(k) * max(settings.prior or 0, 1e-3), inward * biases.user_damping @ inward.T),
        prior_per_rating=block_diag(np.eye(k) * settings.l2, np.zeros((n_columns, n_columns))),
    ) | {"training_error": np.sqrt(squares / max(centred.size, 1)) * unit}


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


def _run_epochs(step: partial[None], settings: SgdSettings) -> Floats:
    """Returns each epoch's summed squared error."""
    rates = settings.rate * np.linspace(1, 1 if settings.plain else _LAST_RATE, settings.epochs)
    errors = np.zeros((settings.epochs, _GROUPS))
    with Team() as team:
        shares = balanced_blocks(np.ones(_GROUPS), team.size)
        runs = [(share.start, share.stop) for share in shares]
        for epoch, rate in enumerate(rates.astype(np.float32)):
            for shift in range(_GROUPS):
                team.map(partial(step, rate, shift, errors[epoch]), runs)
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
    columns: tuple[int, ...],
    rate: np.float32,
    shift: int,
    errors: Floats,
    groups: tuple[int, int],
) -> None:
    """One pass over the cells (g, g + shift), for a run of user groups g."""
    k, n_columns, one = len(factors), len(columns), np.float32(1)
    bias_rate = min(rate * np.float32(_BIAS_RATE), np.float32(0.005))
    for group in range(groups[0], groups[1]):
        cell = group * _GROUPS + (group + shift) % _GROUPS
        first, last = cell_starts[cell], cell_starts[cell + 1]
        cell_users, cell_items, cell_ratings = users[first:last], items[first:last], ratings[first:last]
        squares = 0.0
        for at in range(len(cell_users)):
            user, item = cell_users[at], cell_items[at]
            ahead = np.uint64(min(at + _LOOK_AHEAD, len(cell_items) - 1))
            coming = np.int64(cell_items[ahead])
            prefetch(user_factors, np.int64(cell_users[ahead]) * k, factors)
            prefetch(item_side, coming * (2 + n_columns), columns)
            # Dividing, where the usual step subtracts, cannot overshoot however strong the penalty.
            keep_user, keep_item = (
                one / (one + rate * user_side[user, 0]),
                one / (one + rate * item_side[item, 0]),
            )
            p = moved = load(user_factors, np.int64(user) * k, factors)
            for column in range(n_columns):
                prefetch(item_factors, (coming * n_columns + column) * k, factors)
                place = (np.int64(item) * n_columns + column) * k
                q = load(item_factors, place, factors)
                user_bias, item_bias = user_side[user, 2 + column], item_side[item, 2 + column]
                error = cell_ratings[at, column] - user_bias - item_bias - total(p * q)
                squares += error * error
                move = rate * error
                user_pull = dampings[0, column] * user_side[user, 1] * user_bias
                item_pull = dampings[1, column] * item_side[item, 1] * item_bias
                user_side[user, 2 + column] = user_bias + bias_rate * (error - user_pull)
                item_side[item, 2 + column] = item_bias + bias_rate * (error - item_pull)
                store(item_factors, place, (q + p * move) * keep_item + _TINY)
                moved = moved + q * move
            store(user_factors, np.int64(user) * k, moved * keep_user + _TINY)
        errors[group] += squares
