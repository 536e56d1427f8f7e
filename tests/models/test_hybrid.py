from dataclasses import replace

import numpy as np
import pytest

from tasteflow import InputError
from tasteflow.config.loading import load_config
from tasteflow.data.feedback import approval
from tasteflow.data.histories import NEW_USER, Histories
from tasteflow.kernels.graph import Graph
from tasteflow.models.hybrid.blend import FIXED, _softmax_regression, learn_blends
from tasteflow.models.hybrid.signals import NAMES
from tasteflow.ranking.tiles import all_scores
from tasteflow.testing import DATA
from tasteflow.testing.builders import fitted, overall, top, training_set, with_times


def newcomer(item, rating):
    return Histories(np.array([0, 1]), np.array([item]), np.full((1, 3), rating), np.array([NEW_USER]))


@pytest.mark.parametrize("family", ["hybrid", "ease", "item-cosine", "item-adjusted"])
def test_a_dislike_does_not_list_what_a_like_does(family):
    model, shared = fitted(family, DATA), []
    for item in np.argsort(-DATA.item_counts)[:20]:
        hated, loved = (top(model, DATA, users=newcomer(item, rating)).items[0] for rating in (1, 5))
        shared.append(len(set(hated) & set(loved)))
    assert np.mean(shared) < 4


@pytest.mark.parametrize("head", [40, 300])
def test_the_evidence_for_candidates_is_that_of_the_whole_matrix(head):
    ease, users, random = fitted("ease", DATA, head=head), DATA.histories.block(slice(0, 9)), np.random.default_rng(0)
    weights = ease._weights(np.arange(DATA.n_items), np.arange(DATA.n_items))
    inputs = random.random((len(users.items), 2), np.float32)
    targets = np.array([random.permutation(DATA.n_items)[:50] for _ in range(len(users))], np.uint32)
    sums = ease.sums_among(users.pairs, inputs, targets)
    for row, own in enumerate(targets):
        mine = users.rows == row
        links = weights[np.ix_(users.items[mine], own)]
        expected = [*inputs[mine].T @ links, inputs[mine, 0] @ links.clip(min=0) ** 2]
        np.testing.assert_allclose(sums[:, row], expected, atol=1e-6)


def test_the_links_among_candidates_are_those_of_the_whole_graph():
    graph, users = Graph.stored(fitted("hybrid", DATA).arrays, "follows"), DATA.histories.block(slice(0, 9))
    inputs, targets = approval(users, 2.0), np.tile(np.arange(0, 300, 3, dtype=np.uint32), (9, 1))
    sums = graph.sums_among(users.starts, users.items, inputs, targets)
    for row in range(9):
        mine = users.rows == row
        np.testing.assert_allclose(sums[row], inputs[mine] @ graph.between(users.items[mine], targets[0]), atol=1e-6)


def test_what_came_next_is_linked_more_strongly_than_what_came_before():
    data = training_set(np.full((30, 12, 1), 5.0))
    times = data.histories.items.astype(float)  # everyone goes through the items in order
    data = replace(with_times(data), histories=replace(data.histories, times=times))
    links = Graph.stored(fitted("hybrid", data).arrays, "follows").row(5)
    expected = np.array([0.5 / np.sqrt([5, 4, 3, 2, 1]), 1 / np.sqrt([1, 2, 3, 4, 5])]).ravel()
    np.testing.assert_allclose(np.delete(links[:11], 5) / links[6], expected, rtol=1e-4)
    assert np.isnan(links[[5, 11]]).all()


def test_beyond_its_shortlist_it_still_ranks_by_the_users_ratings():
    model = fitted("hybrid", DATA)
    scores = all_scores(model.mix(overall(3)), DATA.histories, DATA.n_items)
    scores[DATA.histories.rows, DATA.histories.items] = np.nan
    lists = top(model, DATA, n=150)
    np.testing.assert_allclose(lists.scores, -np.sort(-scores)[:, :150], rtol=1e-4)
    assert not np.isnan(lists.scores).any()


def choices(truth, n_users):
    random = np.random.default_rng(0)
    values = random.normal(size=(n_users, len(NAMES), 20)).astype(np.float32)
    logs = np.array(list(truth.values())) @ values + random.gumbel(size=(n_users, 20))
    return values, np.ones((n_users, 20), bool), (logs == logs.max(axis=1, keepdims=True)).astype(np.float32)


def test_a_planted_blend_is_learnt_within_its_bounds():
    truth = dict.fromkeys(NAMES, 0.0) | {
        "trend": -1.0,
        "kin_if_heavy": 1.0,
        "kin_if_light": 0.9,
        "kin_of_dislikes": -0.5,
    }
    assert _softmax_regression(*choices(truth, 5_000), FIXED) == pytest.approx(truth, abs=0.08)
    learnt = _softmax_regression(*choices(truth | {"kin_of_dislikes": 1.0, "kin_if_light": -1.0}, 5_000), FIXED)
    assert (learnt["kin_of_dislikes"], learnt["kin_if_light"]) == (-0.5, 0.9)


def test_with_little_data_the_blend_stays_near_the_fixed_one():
    assert learn_blends([], {})["coefficients"] == FIXED == _softmax_regression(*choices(FIXED, 0), FIXED)
    assert _softmax_regression(*choices(FIXED | {"trend": -3.0}, 1), FIXED) == pytest.approx(FIXED, abs=0.7)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"liking": 1}, "no longer has the setting 'liking'. Use 'coefficients'"),
        ({"coefficients": {"trnd": 1}}, "'trend'"),
    ],
)
def test_a_wrong_setting_names_the_right_one(settings, message):
    with pytest.raises(InputError, match=message):
        load_config(None, {"model": {"hybrid": settings}})


def test_the_signals_are_under_their_own_names():
    model, users = fitted("hybrid", DATA), DATA.histories.block(slice(0, 1))
    items = np.arange(40, dtype=np.uint32)[None]
    values, ratings = model.signals.describe(model.signals.inputs(users), items, overall(3))
    named, count = dict(zip(NAMES, values[0], strict=True)), len(users.items)
    kin = model.signals.ease.explain(
        users.where(users.ratings[:, 0] > model.signals.ease.arrays["neutral"]), items[0], None
    )
    kin = np.arcsinh(10 * kin.sum(axis=1) / np.abs(kin.sum(axis=1)).max())
    np.testing.assert_allclose(named["kin_if_heavy"], kin * count / (count + 10), atol=1e-4)
    np.testing.assert_allclose(named["low_rating"] + named["high_rating"], ratings[0, :, 0] - 4, atol=1e-3)
    assert np.corrcoef(named["popularity"], np.log(DATA.item_counts[:40]))[0, 1] > 0.999
    for name in ("popularity", "crowd", "age"):
        np.testing.assert_allclose(named[f"{name}_if_heavy"], named[name] * (np.log1p(count) - 2), rtol=1e-4)


@pytest.mark.parametrize("family", ["ease", "item-cosine", "item-adjusted"])
def test_the_kin_of_a_dislike_come_last_in_the_fallback(family):
    model, item = fitted(family, DATA), DATA.item_counts.argmax()
    hated, loved = (top(model, DATA, n=DATA.n_items, users=newcomer(item, rating)) for rating in (1, 5))
    assert hated.filled.sum() == DATA.n_items - 1
    assert set(loved.items[0, :30]) <= set(hated.items[0, -101:])
