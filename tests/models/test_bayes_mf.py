"""The kernels against conditional draws written out plainly, with the same random numbers."""

from types import SimpleNamespace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tasteflow.kernels.arrays import frozen
from tasteflow.models.bayes_mf.gibbs_kernels import draw_items, draw_users, shape_of
from tasteflow.testing.builders import histories_of, random_ratings

WIDTH, AXES = 16, 3
tables = st.builds(
    random_ratings, st.integers(0, 999), st.sampled_from([1, 5, 150]), st.sampled_from([1, 5, 150]), st.just(AXES)
)


def some_state(dense):
    random, (n_users, n_items, _) = np.random.default_rng(0), dense.shape

    def values(*shape, low=-0.5):
        return random.uniform(low, low + 1, shape).astype(np.float32)

    state = SimpleNamespace(
        users=values(n_users, WIDTH),
        biases=values(n_users, AXES),
        items=values(n_items, WIDTH, AXES),
        axis=values(AXES, low=0.5),
        trust=values(n_users, low=0.5),
        normals=values(400),
        values=values,
    )
    state.users[:, -1] = 1
    return state


def draw_in_turn(value, design, targets, weights, prior_mean, prior_precision, normals):
    precision = design.T * weights @ design + prior_precision
    pull, value = design.T * weights @ targets + prior_precision @ prior_mean, value.astype(float)
    for at in range(len(value)):
        value[at] = 0
        value[at] = (pull[at] - precision[at] @ value) / precision[at, at] + normals[at] / precision[at, at] ** 0.5
    return value


@given(tables)
def test_users(dense):
    s, users, size = some_state(dense), histories_of(dense), WIDTH - 1 + AXES
    means, root = s.values(len(dense), size), s.values(size, size)
    prior, before = root @ root.T + np.eye(size, dtype=np.float32), np.hstack([s.users[:, :-1], s.biases])
    squares, starts = np.zeros((len(dense), AXES), np.float32), np.arange(len(dense), dtype=np.uint64)
    draw_users(
        users.starts,
        users.items,
        users.ratings,
        s.users,
        s.biases,
        s.items,
        s.axis,
        s.trust,
        means,
        prior,
        s.normals,
        starts,
        squares,
        *shape_of(WIDTH, AXES),
    )
    for user in range(len(dense))[:4]:
        rated = np.flatnonzero(~np.isnan(dense[user, :, 0]))
        rows = s.items[rated].swapaxes(1, 2).reshape(-1, WIDTH)
        design = np.hstack([rows[:, :-1], np.tile(np.eye(AXES), (len(rated), 1))])
        targets, weights = dense[user, rated].ravel() - rows[:, -1], np.tile(s.axis, len(rated)) * s.trust[user]
        expected = draw_in_turn(before[user], design, targets, weights, means[user], prior, s.normals[user:])
        np.testing.assert_allclose([*s.users[user, :-1], *s.biases[user]], expected, atol=1e-3)
        errors = (targets - design @ before[user]).reshape(-1, AXES)
        np.testing.assert_allclose(squares[user], (errors**2).sum(axis=0), rtol=1e-4, atol=1e-5)


@given(tables)
def test_items(dense):
    s, by_item = some_state(dense), histories_of(dense.transpose(1, 0, 2))
    means, prior, before = s.values(*s.items.shape), s.values(WIDTH, AXES, low=1), s.items.copy()
    starts = np.arange(len(by_item), dtype=np.uint64)
    draw_items(
        by_item.starts.copy(),
        frozen(by_item.items),
        by_item.ratings,
        s.users,
        s.biases,
        s.items,
        s.axis,
        s.trust,
        means,
        prior,
        s.normals,
        starts,
        *shape_of(WIDTH, AXES),
    )
    for item, axis in np.ndindex(min(len(by_item), 4), AXES):
        raters = np.flatnonzero(~np.isnan(dense[:, item, 0]))
        targets, weights = dense[raters, item, axis] - s.biases[raters, axis], s.trust[raters] * s.axis[axis]
        normals = s.normals[item + axis :: AXES]
        expected = draw_in_turn(
            before[item, :, axis],
            s.users[raters],
            targets,
            weights,
            means[item, :, axis],
            np.diag(prior[:, axis]),
            normals,
        )
        np.testing.assert_allclose(s.items[item, :, axis], expected, atol=1e-3)
