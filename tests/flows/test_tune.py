import pytest

import tasteflow
from tasteflow.store.versions import Store
from tests.support import computed, write


def test_tuning_mends_bad_settings_and_training_reuses_its_fits(train, reviews):
    write("tasteflow.toml", 'models = ["mine"]\n[model.mine]\nfamily = "item-adjusted"\ndamping = 500')
    result = tasteflow.tune(reviews, trials=4, quiet=True)
    assert result["models"]["mine"]["after"] < result["models"]["mine"]["before"]
    assert Store(".tasteflow").version_ids() == []
    assert computed(tasteflow.tune(reviews, trials=4, quiet=True)) == set()

    write("tasteflow.toml", 'models = ["mine"]\n' + result["snippet"])
    assert "fit:mine:trial" not in computed(train(reviews))
    assert Store(".tasteflow").manifest().validation["mine"]["rmse"] == result["models"]["mine"]["after"]


def test_a_split_by_time_holds_out_the_latest(train, reviews):
    by_time = train(reviews, "by-time", models="bias", split={"by": "time"})
    by_file = train(reviews, "by-file", models="bias", test=reviews[-1200:])
    assert by_time["metrics"]["bias"]["rmse"] == pytest.approx(by_file["metrics"]["bias"]["rmse"])
    with pytest.raises(tasteflow.InputError, match="needs a time"):
        train(reviews.drop(columns="review_time"), models="bias", split={"by": "time"})


def test_a_champion_stays_until_it_is_significantly_beaten(train, reviews):
    twins = {"first": {"family": "bias"}, "second": {"family": "bias", "user_damping": 5}}
    for holder in twins:
        train(reviews, holder, model=twins, models=holder)
        assert train(reviews, holder, model=twins, models=list(twins))["champions"]["rater"] == holder
    assert train(reviews, "first", model=twins, models="first,bayes-mf")["champions"]["rater"] == "bayes-mf"
