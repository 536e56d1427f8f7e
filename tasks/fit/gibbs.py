"""The kernels of `bayes-mf`: one Gibbs update for a block of users, or of items.

They work on axes whose noise is independent. A user's row is their factors and then a 1; an item has
a row for each axis, of its factors and then its bias. Each value is drawn in turn given the others,
from the gradient and curvature of the log posterior, so no matrix is ever factorised. Arrays about the
side being drawn are cut to the block; those about the other side are whole.
"""

import numpy as np
from tasteflow.tasks.fit.simd import load, prefetch, store, total

from tasteflow.arrays import Floats, Ints
from tasteflow.jit import kernel

_BATCH = 64
_LOOK_AHEAD = 6


@kernel
def draw_users(
    starts: Ints,
    items: Ints,
    ratings: Floats,
    user_rows: Floats,
    user_biases: Floats,
    item_rows: Floats,
    axis_precision: Floats,
    user_precision: Floats,
    prior_means: Floats,
    prior_precision: Floats,
    normals: Floats,
    normal_starts: Ints,
    squares: Floats,
    lanes: tuple[int, ...],
    axes: tuple[int, ...],
) -> None:
    """Also fills `squares` with each user's squared error on each axis, from before the draw."""
    width, n_axes = len(lanes), len(axes)
    k, size = width - 1, width - 1 + n_axes
    batch, gram = np.empty((_BATCH * n_axes, width), np.float32), np.empty((width, width), np.float32)
    sums, pull = np.empty((n_axes, width), np.float32), np.empty(width, np.float32)
    errors, roots = np.empty(n_axes, np.float32), np.sqrt(axis_precision)
    curvature = np.empty((size, size), np.float32)
    state, gradient = np.empty(size, np.float32), np.empty(size, np.float32)
    for user in range(len(starts) - 1):
        rated, given = items[starts[user] : starts[user + 1]], ratings[starts[user] : starts[user + 1]]
        row = load(user_rows, user * width, lanes)
        pulled = row * 0
        gram.fill(0)
        sums.fill(0)
        for axis in range(n_axes):
            errors[axis] = squares[user, axis] = 0
        filled = 0
        for j in range(len(rated)):
            coming = np.int64(items[np.uint64(min(starts[user] + j + _LOOK_AHEAD, len(items) - 1))])
            for axis in range(n_axes):
                prefetch(item_rows, (coming * n_axes + axis) * width, lanes)
                other = load(item_rows, (np.int64(rated[j]) * n_axes + axis) * width, lanes)
                error = given[j, axis] - user_biases[user, axis] - total(row * other)
                errors[axis] += error
                squares[user, axis] += error * error
                pulled = pulled + other * (error * axis_precision[axis])
                store(sums, axis * width, load(sums, axis * width, lanes) + other)
                store(batch, (filled + axis) * width, other * roots[axis])
            filled += n_axes
            if filled == len(batch) or j == len(rated) - 1:
                _add_gram(gram, batch, filled, lanes)
                filled = 0
        store(pull, 0, pulled)

        trust = user_precision[user]
        curvature.fill(0)
        for a in range(k):
            state[a], gradient[a] = user_rows[user, a], trust * pull[a]
            for b in range(k):
                curvature[a, b] = trust * gram[a, b]
        for axis in range(n_axes):
            weight = trust * axis_precision[axis]
            state[k + axis], gradient[k + axis] = user_biases[user, axis], weight * errors[axis]
            curvature[k + axis, k + axis] = weight * len(rated)
            for a in range(k):
                curvature[a, k + axis] = curvature[k + axis, a] = weight * sums[axis, a]
        for a in range(size):
            away = state[a] - prior_means[user, a]
            for b in range(size):
                curvature[a, b] += prior_precision[a, b]
                gradient[b] -= prior_precision[a, b] * away
        noise = normals[normal_starts[user] :]
        for a in range(size):
            variance = np.float32(1) / curvature[a, a]
            move = gradient[a] * variance + noise[a] * np.sqrt(variance)
            state[a] += move
            for b in range(size):
                gradient[b] -= curvature[a, b] * move
        for a in range(k):
            user_rows[user, a] = state[a]
        for axis in range(n_axes):
            user_biases[user, axis] = state[k + axis]


@kernel
def draw_items(
    starts: Ints,
    raters: Ints,
    ratings: Floats,
    user_rows: Floats,
    user_biases: Floats,
    item_rows: Floats,
    axis_precision: Floats,
    user_precision: Floats,
    prior_means: Floats,
    prior_precision: Floats,
    normals: Floats,
    normal_starts: Ints,
    lanes: tuple[int, ...],
    axes: tuple[int, ...],
) -> None:
    """An item's axes share one Gram matrix. Its prior has a precision for each axis and lane."""
    width, n_axes = len(lanes), len(axes)
    batch, gram = np.empty((_BATCH, width), np.float32), np.empty((width, width), np.float32)
    pulls = np.empty((n_axes, width), np.float32)
    for item in range(len(starts) - 1):
        users, given = raters[starts[item] : starts[item + 1]], ratings[starts[item] : starts[item + 1]]
        gram.fill(0)
        pulls.fill(0)
        filled = 0
        for j in range(len(users)):
            user = users[j]
            coming = np.int64(raters[np.uint64(min(starts[item] + j + _LOOK_AHEAD, len(raters) - 1))])
            prefetch(user_rows, coming * width, lanes)
            prefetch(user_biases, coming * n_axes, axes)
            other, trust = load(user_rows, np.int64(user) * width, lanes), user_precision[user]
            for axis in range(n_axes):
                row = load(item_rows, (item * n_axes + axis) * width, lanes)
                error = given[j, axis] - user_biases[user, axis] - total(row * other)
                store(pulls, axis * width, load(pulls, axis * width, lanes) + other * (error * trust))
            store(batch, filled * width, other * np.sqrt(trust))
            filled += 1
            if filled == len(batch) or j == len(users) - 1:
                _add_gram(gram, batch, filled, lanes)
                filled = 0

        noise = normals[normal_starts[item] :]
        for a in range(width):
            for axis in range(n_axes):
                weight = axis_precision[axis]
                variance = np.float32(1) / (weight * gram[a, a] + prior_precision[axis, a])
                away = item_rows[item, axis, a] - prior_means[item, axis, a]
                gradient = weight * pulls[axis, a] - prior_precision[axis, a] * away
                move = gradient * variance + noise[axis * width + a] * np.sqrt(variance)
                item_rows[item, axis, a] += move
                store(pulls, axis * width, load(pulls, axis * width, lanes) - load(gram, a * width, lanes) * move)


@kernel
def _add_gram(gram: Floats, rows: Floats, count: int, lanes: tuple[int, ...]) -> None:
    """gram += rows[:count].T @ rows[:count]. Four sums at a time stay in registers; the width allows it."""
    width = len(lanes)
    for a in range(0, width, 4):
        one, two = load(gram, a * width, lanes), load(gram, (a + 1) * width, lanes)
        three, four = load(gram, (a + 2) * width, lanes), load(gram, (a + 3) * width, lanes)
        for at in range(count):
            row = load(rows, at * width, lanes)
            one, two = one + row * rows[at, a], two + row * rows[at, a + 1]
            three, four = three + row * rows[at, a + 2], four + row * rows[at, a + 3]
        store(gram, a * width, one)
        store(gram, (a + 1) * width, two)
        store(gram, (a + 2) * width, three)
        store(gram, (a + 3) * width, four)
