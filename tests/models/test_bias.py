import numpy as np
import pytest
from hypothesis import given

from tasteflow.kernels.jit import fixed
from tasteflow.models.bias import BiasSettings
from tasteflow.models.bias.fit import _sweep, fit_biases
from tasteflow.testing.builders import histories_of, training_set
from tests.support import rating_tables


@given(rating_tables)
def test_a_sweep_equals_its_plain_form(dense):
    n_users, n_items, n_columns = dense.shape
    users, biases = histories_of(dense), np.zeros((n_users, n_columns), np.float32)
    means, damping = (
        np.random.default_rng(0).uniform(2, 4, (n_items, n_columns)).astype(np.float32),
        np.arange(1.0, n_columns + 1, dtype=np.float32),
    )
    sums, squares = _sweep(users.starts, users.items, users.ratings, means, damping, biases, fixed(n_columns))
    expected = np.nansum(dense - means, axis=1) / ((~np.isnan(dense)).sum(axis=1) + damping)
    errors = dense - means - expected[:, None]
    np.testing.assert_allclose(biases, expected, atol=1e-6)
    np.testing.assert_allclose(sums, np.nansum(errors, axis=0), atol=1e-5)
    np.testing.assert_allclose(squares, np.nansum(errors**2, axis=1), atol=1e-4)


def test_damping_is_the_planted_ratio_of_variances():
    random = np.random.default_rng(0)
    dense = 3 + random.normal(0, 0.2, (1500, 1)) + random.normal(0, 0.4, 1000) + random.normal(0, 0.6, (1500, 1000))
    dense[random.random(dense.shape) > 0.02] = np.nan
    data = training_set(dense[:, :, None])
    biases = fit_biases(data.histories, data.item_counts)
    assert biases.user_damping[0] == pytest.approx(0.6**2 / 0.2**2, rel=0.2)
    assert biases.item_damping[0] == pytest.approx(0.6**2 / 0.4**2, rel=0.2)


def test_a_huge_damping_switches_those_biases_off():
    data = training_set(np.random.default_rng(0).uniform(1, 5, (6, 5, 1)))
    biases = fit_biases(data.histories, data.item_counts, BiasSettings(item_damping=1e300))
    np.testing.assert_allclose(biases.items, 0, atol=1e-9)
    assert np.isfinite(biases.arrays()["item_means"]).all()
