"""A shop with purchases, with or without ratings."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tasteflow
from tasteflow import InputError, Recommender
from tasteflow.cli import run
from tests.support import computed, everything_recorded, purchases, write

BOUGHT = purchases()
RATED = purchases(n_users=200, seed=1).assign(rating=lambda frame: 1 + frame["item"] // 4 % 5)


@pytest.fixture(scope="module")
def shop(train, tmp_path_factory):
    store = tmp_path_factory.mktemp("shop")
    return store, train(BOUGHT, store)


@pytest.fixture(scope="module")
def both(train, tmp_path_factory):
    store = tmp_path_factory.mktemp("both")
    return store, train(RATED, store, events=BOUGHT)


def test_events_train_the_models_that_need_no_ratings(shop):
    store, summary = shop
    assert list(summary["metrics"]) == ["hybrid", "ease", "item-cooccurrence", "trending", "popular"]
    assert summary["champions"]["rater"] is None
    assert summary["metrics"]["hybrid"]["ndcg"] > 2 * summary["metrics"]["popular"]["ndcg"]
    assert "RMSE" not in Path(summary["report"]).read_text()
    lists = Recommender.open(store).recommend(range(40))
    assert (lists["item"].astype(int) % 4 == lists["user"].astype(int) % 4).mean() > 0.8
    had = set(zip(BOUGHT["user"].astype(str), BOUGHT["item"].astype(str), strict=True))
    assert had.isdisjoint(zip(lists["user"], lists["item"], strict=True))
    for row in lists[lists["reason_kind"] == "your-events"].itertuples():
        assert row.reason.startswith("you bought ")
        assert all((row.user, each["item"]) in had and each["rating"] is None for each in row.reason_items)
    assert (lists["reason_kind"] == "your-events").mean() > 0.25


def test_the_order_of_the_rows_and_a_constant_rating_change_nothing(shop, train):
    assert train(BOUGHT.sample(frac=1, random_state=0).assign(rating=1))["version"] == shop[1]["version"]
    assert computed(train(BOUGHT.sample(frac=1, random_state=0).assign(rating=1))) == set()


def test_a_new_customer_is_a_list_of_items(shop):
    recommender = Recommender.open(shop[0])
    listed = recommender.recommend("new", ratings=[1, 5, "9"])
    assert (listed["item"].astype(int) % 4 == 1).mean() > 0.7
    as_table = pd.DataFrame({"user": "new", "item": [1, 5, 9]})
    for other in (recommender.recommend("new", rated=["1", "5", "9"]), recommender.recommend("new", ratings=as_table)):
        pd.testing.assert_frame_equal(other, listed)
    theirs = BOUGHT[BOUGHT["user"] == 3]["item"]
    pd.testing.assert_frame_equal(recommender.recommend(3, ratings=theirs), recommender.recommend(3))


@pytest.mark.parametrize(
    "ask",
    [
        lambda r: r.predict([1], [2]),
        lambda r: r.recommend(1, min_predicted=3),
        lambda r: r.recommend(1, ratings={2: 1}),
        lambda r: r.recommend(1, rated=["2=1"]),
        lambda r: r.recommend(ratings=pd.DataFrame({"user": 1, "item": [2, 3], "rating": [1, 5]})),
        lambda r: r.factors("item"),
    ],
)
def test_what_needs_ratings_says_so(shop, ask):
    with pytest.raises(InputError, match="learnt from events"):
        ask(Recommender.open(shop[0]))


def test_a_rater_that_is_named_is_refused(train):
    with pytest.raises(InputError, match="mf needs ratings"):
        train(BOUGHT, models="mf")


@pytest.mark.parametrize("model", ["hybrid", "ease", "popular"])
def test_repeats_let_a_list_hold_what_was_bought(shop, model):
    recommender = Recommender.open(shop[0])
    listed, theirs = recommender.recommend(3, 160, model=model, repeats=True), BOUGHT[BOUGHT["user"] == 3]["item"]
    assert len(set(listed["item"])) == BOUGHT["item"].nunique()
    assert set(listed[listed["reason"] == "you bought it before"]["item"]) == set(theirs.astype(str))
    pd.DataFrame({"user": [3], "item": listed["item"][:1]}).to_csv("pairs.csv", index=False)
    recommender.export("lists.parquet", model=model, repeats=True, leave_out_pairs="pairs.csv")
    assert pd.read_parquet("lists.parquet").query("user == '3'")["item"].tolist() == listed["item"][1:11].tolist()


def test_who_comes_back_is_learnt(train):
    staples = pd.DataFrame(
        {"user": np.arange(240).repeat(12), "time": 1_600_000_000 + np.tile(np.arange(12), 240) * 604_800}
    )
    staples["item"] = staples["user"] % 160
    train(pd.concat([BOUGHT, staples]), models="hybrid")
    first = Recommender.open().recommend(range(240), n=1, repeats=True)
    assert (first["item"].astype(int) == first["user"].astype(int) % 160).mean() > 0.95
    train(BOUGHT, "never", models="hybrid", model={"hybrid": {"repeat_coefficients": {"own": -30}}})
    assert "again" not in set(Recommender.open("never").recommend(range(20), repeats=True)["reason_kind"])


def test_a_count_weighs_an_event(train):
    extra = pd.DataFrame({"user": [900, 900, 901, 901], "item": [0, 1, 0, 1], "n": [500, 1, 1, 500]})
    train(pd.concat([BOUGHT.drop(columns="time").assign(n=1), extra]), count_col="n", models="ease")
    aisles = [Recommender.open().recommend(user)["item"].astype(int).mod(4).mode()[0] for user in (900, 901)]
    assert aisles == [0, 1]


def test_buying_again_is_no_hit_and_no_leak(train):
    """Each user's last purchase repeats their first. With it held out, there is nothing new to find."""
    again = BOUGHT.groupby("user").head(1).assign(time=BOUGHT["time"].max() + 1)
    summary = train(pd.concat([BOUGHT, again]), models="popular", split={"by": "last"})
    assert (summary["data"]["split"]["holdout"], summary["metrics"]["popular"]["ndcg"]) == (240, None)


def test_a_doubt_is_put_once_and_the_answer_is_kept(train):
    priced = BOUGHT.assign(paid=BOUGHT.index % 7, sold=np.where(BOUGHT.index % 50, 1, -1))
    with pytest.raises(InputError, match="'paid', 'sold' may hold ratings.*--rating-col.*--feedback events"):
        train(priced, models="popular")
    first = train(priced, models="popular", feedback="events", count_col="sold")
    assert train(priced, models="popular")["version"] == first["version"]
    with pytest.raises(InputError, match="'rating' may hold ratings"):
        train(priced.assign(rating=priced["item"] % 5), models="popular")


def test_ratings_never_turn_into_events(train):
    train(RATED, models="popular")
    with pytest.raises(InputError, match="holds the rating"):
        train(RATED.drop(columns="rating"), models="popular")
    with pytest.raises(InputError, match="holds the rating"):
        Recommender.open().recommend(ratings=RATED.drop(columns="rating"))
    assert train(RATED.assign(rating=5), models="popular")["data"]["feedback"] == "ratings"
    assert not train(RATED, models="popular", feedback="events")["promoted"]


def test_the_gate_compares_the_pairs(train):
    train(BOUGHT[:3000], models="ease,popular")
    summary = train(BOUGHT, models="ease,popular")
    assert summary["promoted"]
    assert summary["live"]["ndcg"] > 0
    assert "has no times" in train(BOUGHT.drop(columns="time"), models="ease,popular")["gate"]["reason"]
    shuffled = BOUGHT.assign(item=BOUGHT["item"].sample(frac=1, random_state=0).to_numpy())
    assert "of the events in version" in train(shuffled, models="ease,popular")["gate"]["reason"]


def test_a_sliding_window_passes_though_staples_are_bought_again(train):
    weeks = np.tile(np.arange(12), 240 * 3)
    staples = pd.DataFrame({"user": np.arange(240 * 3).repeat(12) // 3, "time": 1_600_000_000 + weeks * 604_800})
    orders = pd.concat([BOUGHT, staples.assign(item=(np.arange(240 * 3).repeat(12) * 7) % 160)])
    for week in range(6):
        start = 1_600_000_000 + week * 604_800
        assert train(orders[orders["time"].between(start, start + 6 * 604_800)], models="popular")["promoted"]


def test_a_sheet_or_a_headerless_table_of_ratings_is_not_taken_for_events(train):
    train(write("a.csv", "user,a,b,c\nu,1,,1\nv,,1,1\n"), models="popular")
    with pytest.raises(InputError, match="may hold ratings"):
        train(sheet := write("b.csv", "user,a,b,c\nu,1,,5\nv,,2,4\n"), models="popular")
    for table in (sheet, write("c.csv", "u,a,1\nu,b,5\n")):
        with pytest.raises(InputError, match="may hold ratings"):
            Recommender.open().recommend(ratings=table)


@pytest.mark.parametrize("beside", [False, True])
def test_a_lost_count_column_is_an_error(train, beside):
    def night(events, **more):
        given = {"source": RATED, "events": events} if beside else {"source": events, "feedback": "events"}
        return train(**given, models="popular", **more)

    night(BOUGHT.assign(quantity=BOUGHT.index % 5))
    with pytest.raises(InputError, match="counts in 'quantity'.*--count-col ''"):
        night(BOUGHT)
    assert night(BOUGHT, count_col="")["promoted"]


@pytest.mark.parametrize("times", [RATED["time"] - 40 * 86_400, RATED["time"] // 30 + 1_553_600_000, None])
def test_ratings_are_measured_wherever_they_lie_among_the_events(train, times):
    summary = train(RATED.assign(time=times), events=BOUGHT, models="bias")
    assert summary["metrics"]["bias"]["rmse"] < 0.5


def test_repeats_never_bring_back_a_dislike(both):
    recommender = Recommender.open(both[0])
    lists = recommender.recommend(range(100), 50, model="popular", repeats=True)[["user", "item"]].astype(int)
    assert set(lists.merge(RATED)["rating"]) == {3, 4, 5}
    assert "0" not in set(recommender.recommend(237, 200, repeats=True, rated=["0=1", "0"])["item"])
    with pytest.raises(InputError, match="Series"):
        recommender.recommend(237, ratings=pd.Series({40: 1}))


def test_backtest_and_tune(prefect_server):
    replayed = tasteflow.backtest(BOUGHT, last=2, quiet=True)
    assert replayed["metrics"]["hybrid"]["ndcg"] > 2 * replayed["metrics"]["trending"]["ndcg"]
    assert "RMSE" not in Path(replayed["report"]).read_text()
    assert set(tasteflow.tune(BOUGHT, trials=2, quiet=True)["models"]) == {"ease", "item-cooccurrence"}


def test_events_beside_ratings_reach_the_lists_and_never_the_predicted_ratings(both, train):
    together, summary = Recommender.open(both[0]), both[1]
    assert (summary["data"]["users"], summary["data"]["events_file"]["events"]) == (240, len(BOUGHT))
    only_bought = together.recommend(237)
    assert (only_bought["item"].astype(int) % 4 == 1).mean() > 0.7
    assert only_bought["rating"].notna().all()
    for model in together.models:
        assert set(together.recommend(237, model=model)["item"]).isdisjoint(
            BOUGHT.query("user == 237")["item"].astype(str)
        )

    settings = {"models": "bias", "split": {"by": "hash"}}
    known = BOUGHT[BOUGHT["user"] < 200]
    alone, beside = train(RATED, "alone", **settings), train(RATED, "beside", events=known, **settings)
    assert beside["metrics"]["bias"]["rmse"] == pytest.approx(alone["metrics"]["bias"]["rmse"], rel=1e-4)


def test_a_rating_outranks_the_purchase_of_the_same_item(both):
    recommender, item = Recommender.open(both[0]), BOUGHT.query("user == 237")["item"].iloc[0]
    cited = recommender.recommend(237, n=40, rated=[f"{item}=1", "2"])["reason_items"].sum()
    assert str(item) not in {each["item"] for each in cited}
    assert str(item) in {each["item"] for each in recommender.recommend(237, n=40)["reason_items"].sum()}


@pytest.mark.parametrize(
    ("ratings", "events", "lost"), [(RATED[::2], pd.concat([BOUGHT, RATED]), "ratings"), (RATED, BOUGHT[::2], "events")]
)
def test_the_loss_of_either_kind_is_held(both, train, ratings, events, lost):
    shutil.copytree(both[0], ".tasteflow")
    assert f"the {lost} " in train(ratings, events=events, models="popular")["gate"]["findings"][0]


def test_the_events_file_has_flags_of_its_own(train):
    renamed = BOUGHT.rename(columns={"user": "who"})
    with pytest.raises(InputError, match="--events-user-col"):
        train(RATED, events=renamed, models="popular")
    assert train(RATED, events=renamed, events_user_col="who", models="popular")["data"]["users"] == 240


def test_a_customer_who_only_bought_can_be_forgotten(train, prefect_server):
    events = BOUGHT.astype({"user": str}).replace({"user": {"237": "secret-shopper"}})
    train(RATED, events=events, models="hybrid")
    before = Recommender.open().recommend(3)
    tasteflow.forget("secret-shopper")
    pd.testing.assert_frame_equal(Recommender.open().recommend(3), before)
    assert train(RATED, events=events, models="hybrid")["data"]["users"] == 239
    assert b"secret-shopper" not in everything_recorded(prefect_server, ".tasteflow")


def test_init_writes_what_train_needs(prefect_server, capsys):
    BOUGHT.assign(qty=BOUGHT.index % 9).to_csv("orders.csv", index=False)
    assert run(["init", "orders.csv"]) == 2
    assert run(["init", "orders.csv", "--feedback", "events"]) == run(["train", "--models", "popular"]) == 0
    printed = capsys.readouterr().out
    assert "3,360 rows, 0 of guests, 374 returns, 0 rejected: 2,986 events" in printed
    assert "RMSE" not in printed
