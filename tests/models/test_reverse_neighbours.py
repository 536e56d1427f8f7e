from unittest.mock import patch

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tasteflow.data.weights import Target
from tasteflow.models.shared import reverse_neighbours
from tasteflow.ranking.top_n import by_popularity, rank
from tasteflow.testing.builders import fitted, predict_all, top, training_set
from tests.support import long_tailed


@given(
    st.integers(0, 999),
    st.sampled_from(["item-cosine", "item-adjusted"]),
    st.sampled_from([1e-9, 0.01, 0.5, 30.0]),
    st.sampled_from([None, {"a": 1, "b": 0}]),
)
def test_pruning_never_changes_a_list(seed, family, damping, weights):
    data, target = training_set(long_tailed(seed, n_columns=3)), Target.of(weights, "aspects", ["a", "b"])
    model, users = fitted(family, data, damping=damping, shrinkage=2), data.histories
    with patch.object(reverse_neighbours, "_FIRST_BUCKET", 4):
        by_evidence = top(model, data, n=3, target=target)
        by_rating = rank(model.rating_scorer(target), users, 3, by_popularity(data.item_counts))
    inputs = np.zeros((len(users), data.n_items))
    inputs[users.rows, users.items] = users.ratings @ target.mix - np.clip(data.target.mean() - 0.5, 2.25, 3)
    evidence = inputs @ np.nan_to_num([model.similar(item) for item in range(data.n_items)]).T
    for lists, scores in ((by_evidence, evidence.clip(0)), (by_rating, predict_all(model, users) @ target.mix)):
        scores[users.rows, users.items] = -np.inf
        known = users.lengths > 0
        np.testing.assert_allclose(np.nan_to_num(lists.scores[known]), -np.sort(-scores)[known, :3], atol=1e-4)


def test_most_items_are_never_scored_for_a_light_user():
    data = training_set(long_tailed(0, n_items=4_000))
    model = fitted("item-cosine", data)
    lengths = np.where(data.histories.lengths > 0, data.histories.lengths, 10**6)
    user = data.histories.take(lengths.argmin()[None])
    for scorer, reverse in ((model.rating_scorer, model._reverse), (model.mix, model._by_evidence)):
        rank(scorer(Target.of(None, "half", [])), user, 10, by_popularity(data.item_counts))
        assert 0 < np.diff(reverse.edges)[list(reverse._links)].sum() < data.n_items / 2
