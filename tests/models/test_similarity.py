from functools import partial
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tasteflow import InputError
from tasteflow.models.shared import similarity
from tasteflow.tasks.pairs import pairs
from tasteflow.testing.builders import fitted, random_ratings, training_set
from tests.support import long_tailed, rating_tables


def nearest_items(data, values, **settings):
    return pairs(partial(similarity.nearest_items, data, lambda _: values, **settings))


def plain_cosines(values, shrinkage, norms):
    rated, filled = 1.0 * ~np.isnan(values), np.nan_to_num(values)
    co_raters = rated.T @ rated
    squares = (filled**2).T @ (rated if norms == "co-raters" else np.ones_like(rated))
    lengths = 1 if norms == "none" else np.sqrt(squares * squares.T)
    with np.errstate(invalid="ignore"):
        return np.nan_to_num(filled.T @ filled / lengths * co_raters / (co_raters + shrinkage))


def test_ties_go_to_the_more_rated_item_and_then_the_lower_id():
    dense = np.full((4, 9, 1), 4.0)
    dense[3, :8] = np.nan
    data = training_set(dense)
    graph = nearest_items(data, data.target, keep=2, shrinkage=0, norms="co-raters")
    assert graph.items.reshape(9, 2).tolist() == [[8, 1]] + [[8, 0]] * 7 + [[0, 1]]


def test_one_co_rater_does_not_outrank_many():
    dense = np.full((30, 3, 1), np.nan)
    dense[:, :2], dense[0, 2] = random_ratings(0, 30, 2, density=1), 5
    _, many, one = fitted("item-cosine", training_set(dense)).similar(0)
    assert many > 10 * one


def test_a_bot_counts_with_a_capped_number_of_ratings(monkeypatch):
    monkeypatch.setattr(similarity, "MOST_RATINGS_PER_USER", 20)
    data = training_set(random_ratings(0, 1, 100, density=1))
    graph = nearest_items(data, data.target, keep=100, shrinkage=0, norms="co-raters")
    assert len(graph.items) == 20 * 19
    assert graph.items.max() > 40  # chosen by hash, not the first twenty


def test_a_model_that_cannot_fit_in_memory_is_refused_with_an_estimate(monkeypatch):
    monkeypatch.setattr("distributed.system.MEMORY_LIMIT", 10**9)
    with pytest.raises(InputError, match=r"81,000,000 pairs .* about 1\.9 GB"):
        fitted("item-cosine-textbook", training_set(random_ratings(0, 1, 9_000, density=1)))


@settings(max_examples=80)
@given(
    rating_tables | st.builds(long_tailed, st.integers(0, 999)),
    st.sampled_from([1, 7, 40, 500]),
    st.sampled_from([("raters", 0), ("raters", 5), ("co-raters", 0), ("co-raters", 5), ("none", 0)]),
    st.sampled_from([0, 3]),
    st.booleans(),
)
def test_the_kept_neighbours_are_the_most_similar(dense, keep, form, centre, any_sign):
    data, (norms, shrinkage) = training_set(dense), form
    with patch.object(similarity, "_FIRST_BAND", 32):
        graph = nearest_items(
            data, data.target - centre, keep=keep, shrinkage=shrinkage, norms=norms, any_sign=any_sign
        )
    exact = plain_cosines(dense[:, :, 0] - centre, shrinkage, norms)
    np.fill_diagonal(exact, -np.inf)
    for item, row in enumerate(exact):
        span = slice(graph.starts[item], graph.starts[item + 1])
        expected = np.sort(row[row > (-np.inf if any_sign else 1e-5)])[::-1][:keep]
        found = np.sort(graph.similarities[span])[::-1]
        np.testing.assert_allclose(found if any_sign else found[found > 1e-5], expected, atol=1e-5)
        np.testing.assert_allclose(graph.similarities[span], row[graph.items[span]], atol=1e-5)
        assert len(set(graph.items[span])) == len(found)
