"""Each scoring kernel against its formula, written out plainly."""

from dataclasses import replace

import numpy as np
from hypothesis import assume, given

from tasteflow.data.histories import NEW_USER
from tasteflow.data.scale import Scale
from tasteflow.ranking.tiles import all_scores
from tasteflow.testing.builders import fitted, overall, predict_all, training_set
from tests.support import rating_tables


def plain_baseline(model, dense):
    means = model.arrays["item_means"][:-1]
    counts = (~np.isnan(dense)).sum(axis=1)
    return means + (np.nansum(dense - means, axis=1) / (counts + model.arrays["user_damping"]))[:, None]


def similarities(model):
    return np.nan_to_num([model.similar(item) for item in range(model.n_items)]).astype(float)


def assert_predicts_and_scores(model, data, expected, atol=1e-4):
    np.testing.assert_allclose(predict_all(model, data.histories), expected, atol=atol)
    scores = all_scores(model.rating_scorer(overall(expected.shape[2])), data.histories, data.n_items)
    np.testing.assert_allclose(scores, expected[:, :, 0], atol=atol)


@given(rating_tables)
def test_bias(dense):
    data = training_set(dense)
    model = fitted("bias", data)
    assert_predicts_and_scores(model, data, plain_baseline(model, dense))


@given(rating_tables)
def test_neighbours(dense):
    data = training_set(dense)
    for family in ("item-cosine", "item-adjusted"):
        model = fitted(family, data, neighbours=4, shrinkage=1, damping=0.3)
        baseline, s = plain_baseline(model, dense), similarities(model)
        pull = np.einsum("ij,ujc->uic", s, np.nan_to_num(dense - baseline))
        mass = np.einsum("ij,ujc->uic", s, ~np.isnan(dense))
        assert_predicts_and_scores(model, data, baseline + pull / (0.3 + mass))


@given(rating_tables)
def test_textbook_cosine(dense):
    data = training_set(dense)
    model = fitted("item-cosine-textbook", data)
    s = similarities(model)
    with np.errstate(invalid="ignore"):
        expected = np.einsum("ij,ujc->uic", s, np.nan_to_num(dense)) / np.einsum("ij,ujc->uic", s, ~np.isnan(dense))
    scores = all_scores(model.mix(overall(dense.shape[2])), data.histories, data.n_items)
    np.testing.assert_allclose(scores, expected[:, :, 0], atol=1e-4)
    with_means = np.where(np.isnan(expected), model.arrays["item_means"][:-1], expected)
    np.testing.assert_allclose(predict_all(model, data.histories), with_means, atol=1e-4)


@given(rating_tables)
def test_textbook_adjusted_counts_unrated_as_a_raw_zero(dense):
    scale = Scale(2, 10)
    data = training_set(dense, scale=scale)
    assume(data.item_counts.all())
    model = fitted("item-adjusted-textbook", data, neighbours=3)
    raw, s = scale.to_user(dense), similarities(model)
    assume((np.abs(s.sum(axis=1)) > 0.05).all())
    means = np.nanmean(raw, axis=0)
    expected = means + np.einsum("ij,ujc->uic", s, np.nan_to_num(raw) - means) / s.sum(axis=1)[:, None]
    assert_predicts_and_scores(model, data, scale.to_model(expected), atol=1e-3)


@given(rating_tables)
def test_factors(dense):
    data = training_set(dense)
    model = fitted("mf", data, prior=0.1)
    states, arrays = model.arrays["user_states"], model.arrays
    products = np.einsum("uk,ick->uic", states[:, :32], arrays["item_factors"][:-1])
    assert_predicts_and_scores(model, data, arrays["item_means"][:-1] + states[:, None, 32:] + products)


@given(rating_tables)
def test_a_solved_state_zeroes_the_gradient_of_its_loss(dense):
    data = training_set(dense)
    model, users = fitted("mf", data, prior=0.1), replace(data.histories, users=np.full(len(dense), NEW_USER))
    arrays = model.arrays
    errors = np.nan_to_num(dense - predict_all(model, users)) @ arrays["noise_precision"]
    pull = np.hstack([np.einsum("uic,ick->uk", errors, arrays["item_factors"][:-1]), errors.sum(axis=1)])
    for state, count, expected in zip(model.states(users), users.lengths, pull, strict=True):
        penalty = arrays["prior_precision"] + count * arrays["prior_per_rating"]
        np.testing.assert_allclose(penalty @ state, expected, atol=2e-3)
