"""What a reader of the lists sees: limits, reasons, and the visitors' list."""

import json

import pandas as pd
import pytest

from tasteflow import InputError, Recommender
from tasteflow.config.schema import Config
from tests.support import ITEM, OVERALL, USER

every_model = pytest.mark.parametrize(
    "model", [name for name, entry in Config().entries().items() if not entry.kind.needs_events]
)
SOMEONE = "generated-3"


@every_model
def test_limits_keep_the_order_and_fill_the_list(recommender, beers, model):
    whole = recommender.recommend(SOMEONE, 1000, model=model).join(beers["style"], on="item")
    least = whole["rating"].median()
    expected = whole[whole["rating"] >= least].groupby("style").head(1).head(8)
    listed = recommender.recommend(SOMEONE, 8, model=model, most_per="style=1", min_predicted=least)
    assert listed["item"].tolist() == expected["item"].tolist()
    assert listed["rank"].tolist() == list(range(1, 9))


def test_limits_apply_to_visitors_similar_items_and_exports(recommender, beers):
    recommender.export("lists.parquet", most_per={"style": 1}, min_predicted=3.2, visitors="*")
    lists = pd.read_parquet("lists.parquet").join(beers["style"], on="item")
    assert lists["rating"].min() >= 3.2
    assert not lists.duplicated(["user", "style"]).any()
    assert (lists["user"] == "*").sum() == 10
    item = beers["count"].idxmax()
    assert not beers.loc[recommender.similar(item, 12)["item"], "style"].is_unique
    assert beers.loc[recommender.similar(item, 12, most_per=["style=1"])["item"], "style"].is_unique
    similar = recommender.similar(item, 5, min_predicted=3.8)["item"]
    assert len(similar) and recommender.predict([""] * len(similar), similar).min() >= 3.8


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"most_per": "style"}, "as in brewery=2"),
        ({"most_per": "style=0"}, "whole number"),
        ({"most_per": "style=1.5"}, "whole number"),
        ({"most_per": "stile=1"}, "Nearest: 'style'"),
        ({"min_predicted": 35}, "up to 5"),
        ({"min_predicted": float("nan")}, "up to 5"),
    ],
)
def test_a_bad_limit_is_refused(recommender, options, message):
    with pytest.raises(InputError, match=message):
        recommender.recommend(SOMEONE, **options)


@every_model
def test_reasons_cite_only_what_the_user_liked(recommender, reviews, model):
    given = reviews.set_index([USER, reviews[ITEM].astype(str)])[OVERALL]
    lists = recommender.recommend(reviews[USER].unique(), model=model)
    for row in lists.itertuples():
        assert bool(row.reason_items) == (row.reason_kind in ("your-ratings", "resembles"))
        for cited in row.reason_items:
            assert given[row.user, cited["item"]] == cited["rating"] > 3
            assert f"{cited['name']} ({cited['rating']:g})" in row.reason
    assert (lists["reason_kind"] == "your-ratings").any() == (model not in ("bias", "popular", "trending"))


def test_an_export_holds_the_reasons_as_json(recommender):
    recommender.export("lists.csv", reasons=True)
    exported = pd.read_csv("lists.csv").query("user == @SOMEONE")["reason_items"]
    assert exported.map(json.loads).tolist() == recommender.recommend(SOMEONE)["reason_items"].tolist()


@every_model
def test_passing_a_stored_rating_changes_nothing(recommender, reviews, model):
    stored = reviews[reviews[USER] == SOMEONE]
    for ratings in (stored, {stored[ITEM].iloc[0]: stored[OVERALL].iloc[0]}):
        pd.testing.assert_frame_equal(
            recommender.recommend(SOMEONE, model=model, ratings=ratings), recommender.recommend(SOMEONE, model=model)
        )


def test_a_visitors_list_follows_quality_and_weights(recommender):
    plain, popular = recommender.recommend(), recommender.recommend("x", model="popular", new=True, n=150)
    most_rated = recommender.recommend(ratings={popular["item"].iloc[-1]: 3}, model="popular")["item"]
    assert plain["rating"].mean() > popular.set_index("item").loc[most_rated, "rating"].mean()
    aroma, palate = (recommender.recommend(weights={aspect: 5}) for aspect in ("aroma", "palate"))
    assert (aroma["aroma"] - aroma["palate"]).mean() > (palate["aroma"] - palate["palate"]).mean() + 0.05


def test_similar_items_have_at_least_three_co_raters(train):
    pairs = [(user, item) for user in range(9) for item in ("a", "b", "c")[: 2 + (user < 2)]]
    ratings = pd.DataFrame(pairs, columns=["user", "item"]).assign(rating=lambda rows: 3 + rows["user"] % 3)
    train(ratings, models="item-cosine,item-cosine-textbook")
    recommender = Recommender.open()
    assert recommender.similar("a", model="item-cosine")["item"].tolist() == ["b"]
    assert set(recommender.similar("a", model="item-cosine-textbook")["item"]) == {"b", "c"}
