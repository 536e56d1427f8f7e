"""What every model must do."""

from dataclasses import fields, replace
from functools import cache

import numpy as np
import pytest
from tests.support import (
    fit_data,
    fitted,
    histories_of,
    overall,
    planted_ratings,
    predict_all,
    random_ratings,
    score_all,
    top,
)

from tasteflow.histories import NEW_USER, Pairs
from tasteflow.models.base import Rater
from tasteflow.models.families import FAMILIES
from tasteflow.ranking import NO_ITEM
from tasteflow.weights import Target

SEEN, UNSEEN = planted_ratings()
DATA, HELD = fit_data(SEEN), histories_of(UNSEEN)
RATERS = [name for name, family in FAMILIES.items() if issubclass(family.model, Rater)]
WEIGHABLE = [name for name, family in FAMILIES.items() if family.settings().takes_weights]
WEIGHTED = Target.of({"a": 5, "b": 0}, "half", ["a", "b"])

every_model = pytest.mark.parametrize("family", FAMILIES)
every_rater = pytest.mark.parametrize("family", RATERS)


# A small head, so that links outside it count.
SMALL = {"ease": {"head": 100}, "hybrid": {"strength": 5.0}}


@cache
def planted(family):
    return fitted(family, DATA, **SMALL.get(family, {}))


def rmse(model, users=DATA.histories):
    predicted = model.predict(users, Pairs(HELD.starts, HELD.items))
    return np.sqrt(np.mean((predicted[:, 0] - HELD.ratings[:, 0]) ** 2))


@every_model
def test_lists_are_full_sorted_and_free_of_rated_items(family):
    lists = top(planted(family), DATA, n=25)
    assert all(len(set(row)) == 25 and NO_ITEM not in row for row in lists.items.tolist())
    assert np.isnan(np.take_along_axis(SEEN[:, :, 0], lists.items, axis=1)).all()
    assert not (np.diff(lists.scores) > 0).any()


@every_model
def test_a_list_holds_the_highest_scores(family):
    scores = score_all(planted(family).mix(overall(3)), DATA.histories, DATA.n_items)
    scores[DATA.histories.rows, DATA.histories.items] = np.nan
    np.testing.assert_allclose(top(planted(family), DATA).scores, -np.sort(-scores)[:, :10], rtol=1e-4)


@every_model
def test_one_user_is_a_batch_of_one(family):
    alone = top(planted(family), DATA, users=DATA.histories.take(np.array([17])))
    np.testing.assert_allclose(alone.scores[0], top(planted(family), DATA).scores[17], rtol=1e-4)


@every_model
def test_a_user_with_no_history_gets_the_marked_fallback(family):
    lists = top(planted(family), DATA, n=3, users=DATA.histories.take(np.array([NEW_USER])))
    assert DATA.item_counts[lists.items[0]].tolist() == sorted(DATA.item_counts, reverse=True)[:3]
    assert np.isnan(lists.scores).all()


@every_model
def test_the_worker_count_changes_nothing(family):
    for workers in (1, 3):
        other = fitted(family, DATA, workers=workers, **SMALL.get(family, {}))
        assert all(np.array_equal(array, other.arrays[name]) for name, array in planted(family).arrays.items())


@pytest.mark.parametrize("family", WEIGHABLE)
def test_weights_change_scores_with_no_new_fit(family):
    plain, weighted = (top(planted(family), DATA, target=target) for target in (overall(3), WEIGHTED))
    assert (plain.items != weighted.items).mean() > 0.2


@pytest.mark.parametrize("family", [name for name in FAMILIES if name not in ("popular", "bias")])
def test_the_rating_cited_first_counts_for_the_item(family):
    model, user, target = planted(family), DATA.histories.take(np.array([17])), overall(3)
    user = replace(user, users=np.array([NEW_USER]))
    items = top(model, DATA, n=5, users=user).items[0]
    before = score_all(model.mix(target), user, DATA.n_items)[0]
    losses = []
    for item, shares in zip(items, model.explain(user, items, target), strict=True):
        after = score_all(model.mix(target), user.where(np.arange(len(shares)) != shares.argmax()), DATA.n_items)[0]
        losses.append(before[item] - after[item] - np.nanmedian(before - after))
    assert np.mean(losses) > 0


@every_rater
def test_scores_are_the_mixed_predictions(family):
    model = planted(family)
    target = WEIGHTED if family in WEIGHABLE else overall(3)
    scores = score_all(model.mix(target), DATA.histories, DATA.n_items)
    np.testing.assert_allclose(scores, predict_all(model, DATA.histories) @ target.mix, atol=1e-3)


@pytest.mark.parametrize("family", [name for name in RATERS if "bias" not in name and not FAMILIES[name].textbook])
def test_planted_tastes_are_found(family):
    # The noise is 0.3, and biases alone cannot get below 0.6. Plain cosines of ratings are all near 1.
    assert rmse(planted(family)) < (0.99 if family == "item-cosine" else 0.8) * rmse(planted("bias"))


@every_rater
def test_a_history_passed_in_does_as_well_as_a_stored_one(family):
    passed_in = replace(DATA.histories, users=np.full(len(DATA.histories), NEW_USER))
    assert rmse(planted(family), passed_in) < 1.05 * rmse(planted(family))


@every_rater
def test_unknown_users_and_items_get_a_plausible_rating(family):
    users = DATA.histories.take(np.array([NEW_USER, 0]))
    predicted = planted(family).predict(users, Pairs(np.array([0, 1, 2]), np.full(2, DATA.n_items)))
    assert ((predicted > 2) & (predicted < 4.5)).all()


AWKWARD = {
    "one rating": np.full((1, 1, 3), 3.0),
    "no rating": np.full((2, 2, 3), np.nan),
    "all alike": np.where(np.isnan(random_ratings(0, 8, 8, 3)), np.nan, 1.0),
    "fewer items than factors": random_ratings(1, 40, 3, 3),
    "no co-raters": np.where(np.eye(6)[:, :, None] > 0, random_ratings(2, 6, 6, 3, density=1), np.nan),
    "copied columns": random_ratings(3, 20, 20).repeat(3, axis=2),
}


@every_model
@pytest.mark.parametrize("case", AWKWARD)
def test_awkward_data_gives_finite_answers_and_full_lists(family, case):
    data = fit_data(AWKWARD[case])
    model = fitted(family, data)
    assert (top(model, data, n=50).filled.sum(axis=1) == data.n_items - data.histories.lengths).all()
    if family in RATERS:
        assert np.isfinite(predict_all(model, data.histories)).all()


def other_value(value):
    if isinstance(value, bool | str):
        return {True: False, False: True, "all": "target", "target": "all", "bayes-mf": "item-adjusted"}[value]
    return 7 if not value else 2 if isinstance(value, int) else value / 3


@pytest.mark.parametrize(
    ("family", "setting"),
    [
        (name, field.name)
        for name, family in FAMILIES.items()
        for field in fields(family.settings)
        if field.name != "ranker"
    ],
)
def test_every_setting_changes_the_result(family, setting):
    usual = planted(family)
    changed = fitted(family, DATA, **SMALL.get(family, {}) | {setting: other_value(getattr(usual.settings, setting))})
    scores = [score_all(model.mix(WEIGHTED), DATA.histories, DATA.n_items) for model in (usual, changed)]
    assert not np.allclose(*scores, atol=1e-5, equal_nan=True)
