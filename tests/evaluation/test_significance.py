import numpy as np
import pytest
from scipy.stats import bootstrap

from tasteflow.evaluation.significance import difference


def paired(seed, users, gain):
    random = np.random.default_rng(seed)
    base = random.random(users)
    return {"ndcg": base + gain + random.normal(0, 0.05, users)}, {"ndcg": base}


@pytest.mark.parametrize("users", [200, 4000])
def test_the_interval_agrees_with_scipys(users):
    ours, theirs = paired(0, users, 0.02)
    found = difference("ndcg", ours, theirs)
    expected = bootstrap([ours["ndcg"] - theirs["ndcg"]], np.mean, n_resamples=2000, rng=0).confidence_interval
    assert (found.low, found.high) == pytest.approx(expected, abs=0.15 * (expected.high - expected.low))
    assert (found.verdict, difference("ndcg", theirs, ours).verdict) == ("better", "worse")


def test_equal_models_seldom_get_a_verdict():
    verdicts = [difference("ndcg", *paired(seed, 100, 0)).verdict for seed in range(200)]
    assert 180 <= verdicts.count("cannot tell") < 200


def test_lower_errors_are_better_and_one_user_can_be_capped():
    rows = np.array([100_000] + [10] * 300)
    ours = {"held_out": rows, "squared_error": rows * np.array([4.0] + [0.25] * 300)}
    theirs = {"held_out": rows, "squared_error": rows * 1.0}
    assert difference("rmse", ours, theirs).value > 1.9
    assert difference("rmse", ours, theirs, most_rows=200).verdict == "better"
    assert difference("ndcg", ours, theirs) is None
