import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tasteflow.tasks.fit import similarity
from tasteflow.tasks.fit.similarity import nearest_items
from tests.support import fit_data, fitted, random_ratings, rating_tables

from tasteflow import InputError


def plain_cosines(values, shrinkage, over_co_raters):
    rated, filled = ~np.isnan(values), np.nan_to_num(values)
    cosines = np.zeros((values.shape[1],) * 2)
    for i, j in np.ndindex(cosines.shape):
        both = rated[:, i] & rated[:, j]
        left, right = (filled[both if over_co_raters else slice(None), item] for item in (i, j))
        if both.any() and left.any() and right.any():
            cosine = left @ right / np.linalg.norm(left) / np.linalg.norm(right)
            cosines[i, j] = cosine * both.sum() / (both.sum() + shrinkage)
    return cosines


@given(rating_tables, st.integers(1, 15), st.sampled_from([0, 3]), st.booleans(), st.booleans())
def test_the_kept_neighbours_are_the_most_similar(dense, keep, shrinkage, over_co_raters, any_sign):
    data = fit_data(dense)
    graph = nearest_items(
        data,
        data.target - 3,
        keep=keep,
        shrinkage=shrinkage,
        norms="co-raters" if over_co_raters else "raters",
        any_sign=any_sign,
    )
    for item, cosines in enumerate(plain_cosines(dense[:, :, 0] - 3, shrinkage, over_co_raters)):
        span = slice(graph.starts[item], graph.starts[item + 1])
        others = np.delete(cosines, item)
        expected = np.sort(others if any_sign else others[others > 0])[::-1][:keep]
        np.testing.assert_allclose(np.sort(graph.similarities[span])[::-1], expected, atol=1e-5)
        np.testing.assert_allclose(graph.similarities[span], cosines[graph.items[span]], atol=1e-5)
        assert item not in graph.items[span]


def test_ties_go_to_the_lower_id():
    data = fit_data(np.full((3, 9, 1), 4.0))
    graph = nearest_items(data, data.target, keep=2, shrinkage=0, norms="co-raters")
    assert graph.items.reshape(9, 2).tolist() == [[1, 2], [0, 2]] + [[0, 1]] * 7


def test_one_co_rater_does_not_outrank_many():
    dense = np.full((30, 3, 1), np.nan)
    dense[:, :2], dense[0, 2] = random_ratings(0, 30, 2, density=1), 5
    _, many, one = fitted("item-cosine", fit_data(dense)).similar(0)
    assert many > 10 * one


def test_a_bot_counts_with_a_capped_number_of_ratings(monkeypatch):
    monkeypatch.setattr(similarity, "MOST_RATINGS_PER_USER", 20)
    data = fit_data(random_ratings(0, 1, 100, density=1))
    graph = nearest_items(data, data.target, keep=100, shrinkage=0, norms="co-raters")
    assert len(graph.items) == 20 * 19
    assert graph.items.max() > 40  # chosen by hash, not the first twenty


def test_a_model_that_cannot_fit_in_memory_is_refused_with_an_estimate(monkeypatch):
    monkeypatch.setattr("distributed.system.MEMORY_LIMIT", 10**9)
    with pytest.raises(InputError, match=r"81,000,000 pairs .* about 1\.9 GB"):
        fitted("item-cosine-textbook", fit_data(random_ratings(0, 1, 9_000, density=1)))
