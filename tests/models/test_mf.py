import numpy as np
import pytest
from hypothesis import given

from tasteflow import InputError
from tasteflow.kernels.jit import fixed
from tasteflow.models.mf import fit as sgd
from tasteflow.testing.builders import fitted, planted_ratings, training_set
from tests.support import rating_tables


def cells_of(data):
    users = data.histories
    groups = sgd._groups(users.lengths), sgd._groups(data.item_counts)
    return groups, sgd._lay_out(users.starts, users.items, users.ratings.copy(), *groups, data.pair_hashes())


@given(rating_tables)
def test_every_rating_is_in_the_cell_of_its_groups(dense):
    (user_groups, item_groups), (starts, users, items, ratings) = cells_of(training_set(dense))
    assert len(set(zip(users, items, strict=True))) == len(users) == (~np.isnan(dense[:, :, 0])).sum()
    np.testing.assert_array_equal(ratings, dense[users, items])
    cells = user_groups[users] * sgd._GROUPS + item_groups[items]
    np.testing.assert_array_equal(cells, np.repeat(np.arange(sgd._GROUPS**2), np.diff(starts)))


@given(rating_tables)
def test_an_epoch_equals_plain_steps(dense):
    n_users, n_items, n_columns = dense.shape
    random, rate = np.random.default_rng(0), 0.05
    shapes = (n_users, 32), (n_users, 2 + n_columns), (n_items, n_columns, 32), (n_items, 2 + n_columns)
    state = [random.uniform(0, 0.3, shape).astype(np.float32) for shape in shapes]
    p, user_side, q, item_side = (array.astype(float) for array in state)
    _, cells = cells_of(training_set(dense))
    starts, users, items, ratings = cells
    dampings = random.uniform(1, 9, (2, n_columns)).astype(np.float32)
    errors, squares = np.zeros(sgd._GROUPS), 0
    for turn in range(sgd._GROUPS):
        sgd._descend(
            *cells,
            *state,
            dampings,
            fixed(32),
            fixed(16),
            fixed(n_columns),
            np.float32(rate),
            errors,
            (turn, turn + 1),
            (0, sgd._GROUPS),
        )
        for group in range(sgd._GROUPS):
            cell = group * sgd._GROUPS + (group ^ turn)
            for at in range(starts[cell], starts[cell + 1]):
                u, i = users[at], items[at]
                error = ratings[at] - user_side[u, 2:] - item_side[i, 2:] - q[i] @ p[u]
                squares += error @ error
                p[u], q[i] = (
                    (p[u] + rate * error @ q[i]) / (1 + rate * user_side[u, 0]),
                    (q[i] + rate * np.outer(error, p[u])) / (1 + rate * item_side[i, 0]),
                )
                for side, damping in zip((user_side[u], item_side[i]), dampings, strict=True):
                    side[2:] += rate * sgd._BIAS_RATE * (error - damping * side[1] * side[2:])
    for actual, expected in zip(state, (p, user_side, q, item_side), strict=True):
        np.testing.assert_allclose(actual, expected, atol=1e-4)
    assert errors.sum() == pytest.approx(squares, rel=1e-4)


def test_the_error_of_each_epoch_is_recorded_and_falls():
    errors = fitted("mf", training_set(planted_ratings()[0]), epochs=12).arrays["training_error"]
    assert len(errors) == 12
    assert 0.2 < errors[-1] < 0.7 * errors[0]


def test_the_seed_changes_the_model():
    first, second = (fitted("mf", training_set(planted_ratings()[0], seed)).arrays["item_factors"] for seed in (0, 1))
    assert not np.allclose(first, second)


def test_divergence_fails_the_fit():
    with pytest.raises(InputError, match="diverged with rate = 50"):
        fitted("mf", training_set(planted_ratings()[0]), rate=50, l2=0, prior=0)
