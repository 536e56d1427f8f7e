import numpy as np
import pytest
from sklearn.metrics import mean_absolute_error, ndcg_score, precision_score, recall_score, root_mean_squared_error

from tasteflow.data.scale import Scale
from tasteflow.evaluation.metrics import HeldOut, list_quality, rating_errors, summarise
from tasteflow.testing.builders import fitted, histories_of, overall, planted_ratings, predict_all, top, training_set


def test_metrics_agree_with_scikit_learn():
    seen, unseen = planted_ratings()
    data, held, scale = training_set(seen), histories_of(unseen), Scale(0, 100)
    model = fitted("item-adjusted", data)
    lists, held_out = top(model, data).items, HeldOut.of(held, held.ratings[:, 0])
    per_user = list_quality(lists, held_out, scale) | {"held_out": held.lengths}
    per_user |= rating_errors(model, data.histories, held_out, overall(3), [scale] * 3)
    metrics = summarise(per_user, ["overall", "a", "b"])

    guessed, truth = (
        (predict_all(model, data.histories)[held.rows, held.items].clip(1, 5) - 1) * 25,
        (held.ratings - 1) * 25,
    )
    assert metrics["rmse"] == pytest.approx(root_mean_squared_error(truth[:, 0], guessed[:, 0]), rel=1e-5)
    assert metrics["columns"]["b"]["mae"] == pytest.approx(mean_absolute_error(truth[:, 2], guessed[:, 2]), rel=1e-5)

    relevant, places = unseen[:, :, 0] >= 4, np.zeros(unseen.shape[:2])
    np.put_along_axis(places, lists, np.arange(10, 0, -1), axis=1)
    judged = relevant.any(axis=1)
    assert 0 < judged.sum() < len(judged)
    assert metrics["ndcg"] == pytest.approx(ndcg_score(relevant[judged], places[judged], k=10))
    assert metrics["recall"] == pytest.approx(recall_score(relevant[judged], places[judged] > 0, average="samples"))
    assert metrics["precision"] == pytest.approx(
        precision_score(relevant[judged], places[judged] > 0, average="samples")
    )
    assert metrics["liked"] == pytest.approx(np.nanmean((unseen[:, :, 0][places > 0] - 1) * 25), rel=1e-5)


def test_what_is_undefined_is_none():
    held = histories_of(np.array([[[2.0], [np.nan]]]))
    per_user = list_quality(np.array([[1]]), HeldOut.of(held, held.ratings[:, 0]), Scale(1, 5))
    metrics = summarise(per_user | {"held_out": held.lengths}, ["overall"])
    assert [metrics[name] for name in ("rmse", "ndcg", "recall", "liked")] == [None] * 4
