import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tasteflow.data.feedback import neutral_rating
from tasteflow.data.weights import Target
from tasteflow.models.hybrid.revision_1 import Product, ProductSettings
from tasteflow.ranking.tiles import all_scores
from tasteflow.testing.builders import fitted, overall, planted_ratings, predict_all, top, training_set
from tests.support import rating_tables


def plain_weights(rated, signed, head, l2, tail, discount):
    """Each head item's own ridge regression on the others; first-order terms everywhere else."""
    counts = rated.sum(axis=1)
    weights = np.maximum(counts, 1) ** -0.5
    gram = signed.T * weights @ signed * counts.sum() / max(weights @ counts, 1e-9)
    links = tail * gram.clip(0) / (l2 + 2 * gram.diagonal())[:, None]
    for target in head:
        sources = head[head != target]
        among = gram[np.ix_(sources, sources)]
        links[sources, target] = np.linalg.solve(among + np.diag(l2 + among.diagonal()), gram[sources, target])
    np.fill_diagonal(links, 0)
    return links * np.maximum(rated.sum(axis=0), 1.0) ** -discount


@given(rating_tables, st.integers(1, 15))
def test_scores_and_explanations_equal_the_plain_regression(dense, head):
    data, rated = training_set(dense), ~np.isnan(dense[:, :, 0])
    model = fitted("ease", data, head=head, l2=2.0, tail=0.5, discount=0.2)
    neutral = neutral_rating(data.target)
    signed = np.nan_to_num(((dense[:, :, 0] - neutral) / 1.25).clip(-0.5, 1))
    weights = plain_weights(rated * 1.0, signed, model.head, 2.0, 0.5, 0.2)
    scores = all_scores(model, data.histories, data.n_items)
    shares = signed.clip(min=0)[:, :, None] * weights + signed.clip(max=0)[:, :, None] * weights.clip(0)
    np.testing.assert_allclose(np.nan_to_num(scores), shares.sum(axis=1).clip(0), atol=1e-5)
    user = data.histories.block(slice(0, 1))
    explained = model.explain(user, np.arange(data.n_items), overall(1))
    np.testing.assert_allclose(explained, shares[0, user.items].T, atol=1e-5)


def test_items_outside_the_head_are_recommended_in_bounded_memory():
    data = training_set(planted_ratings()[0])
    model = fitted("ease", data, head=20, neighbours=30)
    lists = top(model, data)
    assert (~np.isin(lists.items, model.head) & ~np.isnan(lists.scores)).mean() > 0.1
    assert max(array.size for array in model.arrays.values()) <= 30 * data.n_items


def test_the_first_revision_of_hybrid_follows_its_formula_in_the_head_and_beyond():
    data = training_set(planted_ratings()[0])
    ease, rater = fitted("ease", data, head=60), fitted("mf", data)
    hybrid = Product(
        {}, ProductSettings("ease", "mf", liking=0.8, strength=4), data.n_items, {"ease": ease, "mf": rater}
    )
    target, ratings = Target.of("a=2", "half", ["a", "b"]), predict_all(rater, data.histories)
    tilt = np.array(target.mix) - [0.5, 0.25, 0.25]
    exponent = 0.8 * (ratings @ target.mix - 5) + 4 * ratings @ tilt / np.hypot(1, np.linalg.norm(tilt) / 0.25)
    expected = all_scores(ease, data.histories, data.n_items) * np.exp(exponent)
    np.testing.assert_allclose(all_scores(hybrid.mix(target), data.histories, data.n_items), expected, rtol=1e-3)
    expected[data.histories.rows, data.histories.items] = np.nan
    np.testing.assert_allclose(top(hybrid, data, target=target).scores, -np.sort(-expected)[:, :10], rtol=1e-3)
