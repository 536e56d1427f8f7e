from unittest.mock import patch

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from tests.support import fit_data, fitted, long_tailed, predict_all, top

from tasteflow.models import followers
from tasteflow.weights import Target


@given(
    st.integers(0, 999),
    st.sampled_from(["item-cosine", "item-adjusted"]),
    st.sampled_from([1e-9, 0.01, 0.5, 30.0]),
    st.sampled_from([None, {"a": 1, "b": 0}]),
)
def test_skipping_shelves_never_changes_a_list(seed, family, damping, weights):
    data, target = fit_data(long_tailed(seed, n_columns=3)), Target.of(weights, "aspects", ["a", "b"])
    model, users = fitted(family, data, damping=damping, shrinkage=2), data.histories
    with patch.object(followers, "_FIRST_SHELF", 4):
        lists = top(model, data, n=3, target=target)
    scores = predict_all(model, users) @ target.mix
    scores[users.rows, users.items] = -np.inf
    known = users.lengths > 0
    np.testing.assert_allclose(lists.scores[known], -np.sort(-scores)[known, :3], atol=1e-4)


def test_most_items_are_never_scored_for_a_light_user():
    data = fit_data(long_tailed(0, n_items=4_000))
    model = fitted("item-cosine", data)
    lengths = np.where(data.histories.lengths > 0, data.histories.lengths, 10**6)
    top(model, data, users=data.histories.take(lengths.argmin()[None]))
    assert np.diff(model._followers.edges)[list(model._followers._links)].sum() < data.n_items / 2
