import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tasteflow.kernels.arrays import coarsened


@given(st.lists(st.floats(2**-100, 2**100, width=32), min_size=1), st.sampled_from([-1, 1]))
def test_coarsening_keeps_the_order_and_three_digits_and_clears_the_low_bits(sizes, sign):
    values = np.sort(sign * np.array(sizes, np.float32))
    rounded = coarsened(values)
    np.testing.assert_allclose(rounded, values, rtol=2**-11)
    assert (np.diff(rounded) >= 0).all() and not (rounded.view(np.uint32) % 2**13).any()


def test_coarsening_hides_no_fit_that_diverged():
    special = np.array([0, np.inf, -np.inf, np.nan], np.float32)
    np.testing.assert_array_equal(coarsened(special), special)
