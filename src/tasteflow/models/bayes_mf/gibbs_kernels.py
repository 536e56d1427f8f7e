"""The kernels of `bayes-mf`: one Gibbs update for a block of users, or of items.

They work on axes whose noise is independent. A user's row is their factors and then a 1. An item has a
value on every axis for each factor, and then for its bias; so a vector's lanes are the axes. Each value
is drawn in turn given the others, from the gradient and curvature of the log posterior, and no matrix is
ever factorised. Arrays about the side being drawn are cut to the block; those about the other side are whole.
"""

import numpy as np

from tasteflow.kernels.arrays import Floats, Ints
from tasteflow.kernels.jit import fixed, kernel
from tasteflow.kernels.simd import load, prefetch, resized, root, store, total

_BATCH = 64
_LOOK_AHEAD = 8
_LINE = fixed(16)

Size = tuple[int, ...]


def shape_of(width: int, n_axes: int) -> tuple[Size, Size, Size]:
    """The kernels' last arguments. The third is the axes rounded up to whole registers, which load faster."""
    padded = 1 << (n_axes - 1).bit_length() if n_axes < 8 else -(-n_axes // 8) * 8
    return fixed(width), fixed(n_axes), fixed(padded)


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
    row: Size,
    axes: Size,
    lanes: Size,
) -> None:
    """Also fills `squares` with each user's squared error on each axis, from before the draw.

    The errors are kept up to date as each factor moves, which costs less than a Gram matrix would.
    """
    width, n_axes, whole = len(row), len(axes), (row + axes)[1:]
    k, size, longest = width - 1, len(whole), 0
    for user in range(len(starts) - 1):
        longest = max(longest, starts[user + 1] - starts[user])
    # A line for each factor, then one for the errors; in each, every rating's axes, in units of their noise.
    lines = np.empty(width * (longest * n_axes + 64), np.float32)
    state, pulls, errors = np.empty(size, np.float32), np.empty(size, np.float32), np.empty(n_axes, np.float32)
    roots = resized(root(load(axis_precision, 0, axes)), lanes)
    nothing = resized(roots * 0, _LINE)
    for user in range(len(starts) - 1):
        first, count, trust = starts[user], starts[user + 1] - starts[user], user_precision[user]
        length = count * n_axes
        stride = (length + 31) // 16 * 16 | 16  # an odd number of cache lines, so that the lines do not collide
        bias = load(user_biases, user * n_axes, axes)
        store(state, 0, resized(load(user_rows, user * width, row), whole))
        store(state, k, bias)
        summed = roots * 0
        for j in range(count):
            coming = np.int64(items[np.uint64(min(first + j + _LOOK_AHEAD, len(items) - 1))])
            for part in range(0, width * n_axes, len(_LINE)):
                prefetch(item_rows, coming * width * n_axes + part, _LINE)
            place = np.int64(items[np.uint64(first + j)]) * width * n_axes
            given = load(ratings, (first + j) * n_axes, axes)
            error = resized(given - bias - load(item_rows, place + k * n_axes, axes), lanes)
            for a in range(k):
                # The spare lanes read the next factor's values, and are stored as zeros.
                other = load(item_rows, place + a * n_axes, lanes)
                error = error - other * state[a]
                store(lines, a * stride + j * n_axes, other * roots)
            summed = summed + error * error
            store(lines, k * stride + j * n_axes, error * roots)
        store(squares, user * n_axes, resized(summed, axes))
        for a in range(width):
            store(lines, a * stride + length, nothing)

        pull = resized(nothing, whole)
        for a in range(size):
            pull = pull - load(prior_precision, a * size, whole) * (state[a] - prior_means[user, a])
        move, noise = np.float32(0), normal_starts[user]
        for a in range(size):
            if a <= k:
                products = own = nothing
                for at in range(0, length, len(_LINE)):
                    left = load(lines, k * stride + at, _LINE) - load(lines, max(a - 1, 0) * stride + at, _LINE) * move
                    values = load(lines, a * stride + at, _LINE)
                    store(lines, k * stride + at, left)
                    products, own = products + values * left, own + values * values
                gradient, curvature = total(products), total(own)
            if a == k:
                summed = roots * 0
                for j in range(count):
                    summed = summed + load(lines, k * stride + j * n_axes, lanes)
                store(errors, 0, resized(summed * roots, axes))
            if a >= k:
                gradient, curvature = errors[a - k], axis_precision[a - k] * np.float32(count)
            store(pulls, 0, pull)
            variance = np.float32(1) / (trust * curvature + prior_precision[a, a])
            move = (trust * gradient + pulls[a]) * variance + normals[noise + np.uint64(a)] * np.sqrt(variance)
            state[a] += move
            pull = pull - load(prior_precision, a * size, whole) * move
        store(user_rows, user * width, load(state, 0, row[1:]))
        store(user_biases, user * n_axes, load(state, k, axes))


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
    row: Size,
    axes: Size,
    lanes: Size,
) -> None:
    """An item's axes share one Gram matrix. Its prior has a precision for each of its values."""
    width, n_axes, padded = len(row), len(axes), len(lanes)
    others, targets = np.empty((_BATCH, width), np.float32), np.empty((_BATCH, padded), np.float32)
    gram, cross = np.empty((width, width), np.float32), np.empty((width, padded), np.float32)
    values, weights = np.empty((width, padded), np.float32), load(axis_precision, 0, axes)
    for item in range(len(starts) - 1):
        first, last, place, filled = starts[item], starts[item + 1], item * width * n_axes, 0
        for a in range(width):
            store(gram, a * width, resized(weights * 0, row))
            store(cross, a * padded, resized(weights * 0, lanes))
            store(values, a * padded, resized(load(item_rows, place + a * n_axes, axes), lanes))
        for at in range(first, last):
            coming = np.int64(raters[np.uint64(min(at + _LOOK_AHEAD, len(raters) - 1))])
            prefetch(user_rows, coming * width, row)
            prefetch(user_biases, coming * n_axes, axes)
            prefetch(user_precision, coming, axes[:1])
            user = raters[np.uint64(at)]
            scale = np.sqrt(user_precision[user])
            target = load(ratings, at * n_axes, axes) - load(user_biases, np.int64(user) * n_axes, axes)
            store(others, filled * width, load(user_rows, np.int64(user) * width, row) * scale)
            store(targets, filled * padded, resized(target * scale, lanes))
            filled += 1
            if filled == _BATCH or at == last - 1:
                _add_products(gram, cross, others, targets, filled, row, lanes)
                filled = 0

        noise = np.int64(normal_starts[item])
        for a in range(width):
            unexplained = load(cross, a * padded, lanes)
            for b in range(width):
                # The value drawn last comes last, so that the sum need not wait for it.
                other = (a + b) % width
                unexplained = unexplained - load(values, other * padded, lanes) * gram[a, other]
            value, prior = resized(load(values, a * padded, lanes), axes), load(prior_precision, a * n_axes, axes)
            away = value - load(prior_means, place + a * n_axes, axes)
            variance = 1 / (weights * gram[a, a] + prior)
            value = value + load(normals, noise + a * n_axes, axes) * root(variance)
            value = value + (weights * resized(unexplained, axes) - prior * away) * variance
            store(values, a * padded, resized(value, lanes))
            store(item_rows, place + a * n_axes, value)


@kernel
def _add_products(
    gram: Floats, cross: Floats, others: Floats, targets: Floats, count: int, row: Size, lanes: Size
) -> None:
    """Adds othersᵀ·others and othersᵀ·targets. Four rows of each stay in registers at a time; the width allows it."""
    width, padded = len(row), len(lanes)
    for a in range(0, width, 4):
        gram_0, cross_0 = load(gram, a * width, row), load(cross, a * padded, lanes)
        gram_1, cross_1 = load(gram, (a + 1) * width, row), load(cross, (a + 1) * padded, lanes)
        gram_2, cross_2 = load(gram, (a + 2) * width, row), load(cross, (a + 2) * padded, lanes)
        gram_3, cross_3 = load(gram, (a + 3) * width, row), load(cross, (a + 3) * padded, lanes)
        for at in range(count):
            other, target = load(others, at * width, row), load(targets, at * padded, lanes)
            gram_0, cross_0 = gram_0 + other * others[at, a], cross_0 + target * others[at, a]
            gram_1, cross_1 = gram_1 + other * others[at, a + 1], cross_1 + target * others[at, a + 1]
            gram_2, cross_2 = gram_2 + other * others[at, a + 2], cross_2 + target * others[at, a + 2]
            gram_3, cross_3 = gram_3 + other * others[at, a + 3], cross_3 + target * others[at, a + 3]
        for step, sums in enumerate(((gram_0, cross_0), (gram_1, cross_1), (gram_2, cross_2), (gram_3, cross_3))):
            store(gram, (a + step) * width, sums[0])
            store(cross, (a + step) * padded, sums[1])
