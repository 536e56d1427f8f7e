import numpy as np
import pytest

from tasteflow.data.feedback import approval, neutral_rating


@pytest.mark.parametrize(
    ("ratings", "expected"),
    [
        ([1, 2.25, 3, 5, 5, 5, 5], [-0.5, 0, 0.6, 1, 1, 1, 1]),
        ([1, 1, 1, 5], [-0.4, -0.4, -0.4, 1]),
        ([1, 1], [1, 1]),
    ],
)
def test_the_lowest_rating_counts_against_unless_all_are_alike(ratings, expected):
    ratings = np.array(ratings, np.float32)
    np.testing.assert_allclose(approval(ratings, neutral_rating(ratings)), expected, atol=1e-6)
