"""Runs on ratings whose fashions change: the split by time, live accuracy, and backtests."""

import numpy as np
import pandas as pd
import pytest

import tasteflow
from tasteflow import InputError, Recommender
from tests.support import computed, fashions

RATINGS, WEEK = fashions(), 604_800
END, WEEKLY = RATINGS["time"].max(), {"split": {"period": "7d"}}
MODELS = {"models": "hybrid,trending,popular", **WEEKLY}


def until(weeks_ago):
    return RATINGS[RATINGS["time"] <= END - weeks_ago * WEEK]


def next_weeks_ndcg(recommender, weeks_ago, model):
    """Worked out from the lists that a user would get."""
    known, later = until(weeks_ago), until(weeks_ago - 1).drop(until(weeks_ago).index)
    liked = later[(later["rating"] >= 4) & later["user"].isin(known["user"])].groupby("user")["item"].agg(set)
    discounts = 1 / np.log2(np.arange(2, 12))
    return np.mean(
        [
            discounts
            @ recommender.recommend(user, model=model)["item"].astype(int).isin(items)
            / discounts[: len(items)].sum()
            for user, items in liked.items()
        ]
    )


@pytest.fixture(scope="module")
def last_week(train, tmp_path_factory):
    store = tmp_path_factory.mktemp("last-week")
    return train(until(1), store, **MODELS), Recommender.open(store), store


def test_hybrid_beats_trending_and_reports_what_the_next_week_brings(last_week):
    summary, recommender, _ = last_week
    assert summary["data"]["split"]["by"] == "time"
    brought = {model: next_weeks_ndcg(recommender, 1, model) for model in ("hybrid", "trending", "popular")}
    assert brought["hybrid"] > 1.1 * brought["trending"] > 2 * brought["popular"]
    assert 0.7 < summary["metrics"]["hybrid"]["ndcg"] / brought["hybrid"] < 1.4


@pytest.mark.parametrize("time", [END + 300 * WEEK // 3, pd.Timestamp("2099-01-01").timestamp()])
def test_a_row_with_a_wrong_date_moves_nothing(train, last_week, time):
    slip = pd.DataFrame([{"user": 1, "item": 0, "rating": 3, "time": time}])
    summary = train(pd.concat([until(1), slip]), models="trending", **WEEKLY)
    for key in ("by", "holdout", "validation", "holdout_seconds"):
        assert summary["data"]["split"][key] == last_week[0]["data"]["split"][key]
    ours, usual = (each.recommend(2, model="trending") for each in (Recommender.open(), last_week[1]))
    assert ours["item"].tolist() == usual["item"].tolist()


def test_the_fallback_is_what_is_trending_even_without_that_model(train, last_week):
    train(until(1), models="bias", **WEEKLY)
    listed = Recommender.open().recommend()
    assert listed["item"].tolist() == last_week[1].recommend(ratings={0: 3}, model="trending")["item"].tolist()
    assert set(listed["reason_kind"]) == {"trending"}


def test_trending_needs_times_and_is_left_out_without_them(train):
    untimed = RATINGS.drop(columns="time")
    with pytest.raises(InputError, match="trending needs the ratings' times"):
        train(untimed, models="trending")
    assert "trending" not in train(untimed[:300])["metrics"]


def test_one_rating_accounts_cannot_push_an_item(train, last_week):
    item = last_week[1].recommend(n=25)["item"].iloc[-1]
    fakes = pd.DataFrame({"user": range(1000, 1200), "item": int(item), "rating": 5, "time": until(1)["time"].max()})
    train(pd.concat([until(1), fakes]), **MODELS)
    before, after = ((each.recommend(range(150))["item"] == item).sum() for each in (last_week[1], Recommender.open()))
    assert after - before < 0.05 * 150


def test_a_retrain_measures_the_outgoing_lists(train):
    first = train(until(1), **MODELS)
    recommender, second = Recommender.open(), train(RATINGS, **MODELS)
    assert first["live"] is None
    assert second["live"]["version"] == first["version"]
    assert second["live"]["ndcg"] == pytest.approx(next_weeks_ndcg(recommender, 1, None))
    assert second["live"]["baseline_ndcg"] == pytest.approx(next_weeks_ndcg(recommender, 1, "trending"))
    assert train(RATINGS, **MODELS)["live"] is None


def test_a_backtest_gives_what_retrains_would_have_and_is_cached(train, last_week):
    def backtest():
        return tasteflow.backtest(RATINGS, "store", last=2, models="hybrid", quiet=True, **WEEKLY)

    result = backtest()
    latest = result["periods"][-1]["metrics"]
    assert latest["trending"]["ndcg"] == pytest.approx(next_weeks_ndcg(last_week[1], 1, "trending"))
    assert latest["hybrid"]["ndcg"] == pytest.approx(next_weeks_ndcg(last_week[1], 1, "hybrid"), rel=0.05)
    ndcgs, users = zip(
        *((each["metrics"]["hybrid"]["ndcg"], each["returning_users"]) for each in result["periods"]), strict=True
    )
    assert result["metrics"]["hybrid"]["ndcg"] == pytest.approx(np.average(ndcgs, weights=users))
    assert not computed(backtest())
    with pytest.raises(InputError, match="no trained version"):
        Recommender.open("store")


@pytest.mark.parametrize(
    ("ratings", "options", "message"),
    [
        (RATINGS.drop(columns="time"), {}, "--time-col"),
        (RATINGS, {"last": 17}, "fewer periods"),
        (RATINGS, {"last": 0}, "from 1 to 100"),
        (RATINGS, {"every": "weekly"}, "as in 12h"),
        (RATINGS, {"test": RATINGS[:9]}, "no test file"),
    ],
)
def test_a_backtest_that_cannot_be_done_says_why(train, ratings, options, message):
    with pytest.raises(InputError, match=message):
        tasteflow.backtest(ratings, models="popular", quiet=True, **options)


def test_the_gate_passes_as_the_split_changes_and_claims_only_what_it_checked(train):
    """From a hash split to time; `auto` going back to hash and to time again; and an anchor that is a month old."""
    nights = [(6, "hash", "7d"), (5.9, "auto", "7d"), (5.8, "auto", "7d"), (5.7, "auto", "1h"), (1, "auto", "7d")]
    said = []
    for weeks_ago, by, period in nights:
        summary = train(until(weeks_ago), models="hybrid", split={"by": by, "period": period})
        assert summary["promoted"], summary["gate"]["reason"]
        said.append((summary["data"]["split"]["by"], "Only the data checks" in summary["gate"]["reason"]))
    assert said[1:] == [("time", True), ("time", False), ("hash", True), ("time", True)]


def test_a_row_with_a_wrong_date_does_not_stop_the_gate_comparing_models(train):
    slip = pd.DataFrame([{"user": 1, "item": 0, "rating": 3, "time": pd.Timestamp("2099-01-01").timestamp()}])
    _, second = (train(pd.concat([until(ago), slip]), models="bias", **WEEKLY) for ago in (1.2, 1.1))
    assert "no worse on" in second["gate"]["reason"]
    assert second["data"]["split"]["doubted_times"] == 1


def test_a_forgotten_item_is_not_called_trending(last_week):
    for user in (None, 3):
        assert set(last_week[1].recommend(user, only=[0, 2, 4])["reason_kind"]) == {"best-left"}
