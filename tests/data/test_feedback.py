from dataclasses import replace

import numpy as np
import pytest

from tasteflow.data.feedback import approval
from tasteflow.data.histories import Histories
from tasteflow.testing.builders import histories_of


@pytest.mark.parametrize(
    ("ratings", "expected"),
    [
        ([1, 2.25, 3, 5, 5, 5, 5], [-0.5, 0, 0.6, 1, 1, 1, 1]),
        ([1, 1, 1, 5], [-0.4, -0.4, -0.4, 1]),
        ([1, 1], [1, 1]),
    ],
)
def test_the_lowest_rating_counts_against_unless_all_are_alike(ratings, expected):
    np.testing.assert_allclose(approval(histories_of(np.array(ratings, float)[None, :, None])), expected, atol=1e-6)


def test_a_count_adds_a_little_to_an_events_approval_and_a_rating_keeps_its_own():
    users = replace(histories_of(np.array([[[4.0], [4], [4], [1], [5]]])), events=np.array([1, 3, 1023, 0, 0]))
    np.testing.assert_allclose(approval(users), [1, 1.1, 1.9, -0.5, 1], atol=1e-6)


def test_a_log_merges_to_one_entry_for_each_pair():
    log = Histories.from_sorted(np.array([0, 0, 0, 0, 1]), np.array([3, 3, 7, 7, 7]), np.c_[[4, 4, 2, 4, 4]], 2)
    merged = replace(log, times=np.array([9, 5, 8, np.nan, 1]), events=np.array([1, 6, 0, 2, 1])).merged()
    assert (merged.starts.tolist(), merged.items.tolist()) == ([0, 2, 3], [3, 7, 7])
    assert (merged.ratings[:, 0].tolist(), merged.events.tolist()) == ([4, 2, 4], [7, 0, 1])
    assert (merged.times.tolist(), merged.last_times.tolist()) == ([5, 8, 1], [9, 8, 1])
    assert merged.without_events().items.tolist() == [7]
