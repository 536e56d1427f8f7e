"""Known values and accuracy on public data, with default settings."""

import numpy as np
import pandas as pd
import pytest

import tasteflow
from tasteflow import Recommender

TOY_STORY = "1: Toy Story (1995)"


def test_textbook_values(train, real_data):
    train(real_data / "movies-20x20/ratings.csv", models="item-cosine-textbook,item-adjusted-textbook")
    recommender = Recommender.open()
    known = {
        "item-cosine-textbook": ("Return of the Jedi", 0.76707, 2.39536),
        "item-adjusted-textbook": ("Babe", 0.5544, 1.34418),
    }
    for model, (other, similarity, rating) in known.items():
        similar = recommender.similar(TOY_STORY, n=20, model=model)
        assert similar[similar["item"].str.contains(other)]["similarity"].item() == pytest.approx(similarity, abs=5e-5)
        assert recommender.predict([1577], [TOY_STORY], model=model)[0] == pytest.approx(rating, abs=5e-6)


def test_beer_counts(train, real_data):
    data = train(real_data / "beeradvocate/reviews.csv.gz", models="popular")["data"]
    counts = [data[count] for count in ("rows", "rejected", "duplicates", "ratings", "users", "items")]
    assert counts == [626_997, 2, 1_997, 624_998, 10_726, 10_832]


def test_beer_accuracy(train, real_data):
    files = {
        "source": real_data / "beeradvocate/train.parquet",
        "test": real_data / "beeradvocate/test.parquet",
    }
    summary = train(**files)
    metrics = summary["metrics"]
    assert summary["champions"] == {"rater": "bayes-mf", "ranker": "hybrid"}
    assert metrics["hybrid"]["ndcg"] >= 0.155
    assert min(metrics[model]["ndcg"] for model in ("item-cosine", "item-adjusted")) >= 0.1
    assert round(metrics["hybrid"]["liked"], 2) >= 4.18
    for model, most in {"bayes-mf": 0.576, "mf": 0.584, "item-adjusted": 0.583, "item-cosine": 0.588}.items():
        assert metrics[model]["rmse"] <= most
    one_column = {"one": {"family": "mf", "columns": "target"}}
    metrics = train(**files, models="mf,one", model=one_column, weights="aroma=2,palate=2", blend="pooled")["metrics"]
    assert metrics["mf"]["rmse"] <= metrics["one"]["rmse"]


def test_next_weeks_films(prefect_server, real_data):
    metrics = tasteflow.backtest(real_data / "movietweetings/ratings.dat", models="hybrid", quiet=True)["metrics"]
    assert metrics["hybrid"]["ndcg"] >= max(0.125, 1.03 * metrics["trending"]["ndcg"])
    assert metrics["hybrid"]["visitor_ndcg"] >= 0.115


@pytest.mark.parametrize("by", ["auto", "hash"])
@pytest.mark.parametrize(
    "file",
    [
        "beeradvocate/original-columns.csv",
        "movies-20x20/ratings.csv",
        "opentable/opentable.csv",
        "uci-restaurant/rating_final.csv",
    ],
)
def test_bayes_mf_is_no_worse_than_bias_on_little_data(train, real_data, file, by):
    train(real_data / file, models="bayes-mf,bias", split={"by": by})
    differences = tasteflow.compare(against="bias")["differences"]
    assert next(each["verdict"] for each in differences if each["metric"] == "rmse") != "worse"


def test_movielens_accuracy_on_any_scale(train, real_data):
    ratings, models = pd.read_csv(real_data / "ml-latest-small/ratings.csv"), ["bias", "mf", "item-adjusted"]
    rmse = {model: metrics["rmse"] for model, metrics in train(ratings, models=models)["metrics"].items()}
    assert max(rmse["mf"], rmse["item-adjusted"]) < rmse["bias"]
    users, items = ratings["userId"][::50], ratings["movieId"][::-50]
    usual = {model: Recommender.open().predict(users, items, model=model) for model in models}
    for top in (1, 100):
        train(ratings.assign(rating=(ratings["rating"] - 0.5) / 4.5 * top), f"up-to-{top}", models=models)
        for model in models:
            rescaled = Recommender.open(f"up-to-{top}").predict(users, items, model=model)
            np.testing.assert_allclose(rescaled / top * 4.5 + 0.5, usual[model], atol=1e-5)


@pytest.mark.parametrize(
    ("window_days", "split", "models"),
    [(365, "hash", "popular,bias"), (36_500, "hash", "popular,bias"), (365, "time", "hybrid")],
)
def test_ordinary_weeks_pass_the_gate(train, real_data, window_days, split, models):
    """People here rate hundreds of films in one sitting, so the data moves in bursts."""
    ratings = pd.read_csv(real_data / "ml-latest-small/ratings.csv")
    age = (ratings["timestamp"].max() - ratings["timestamp"]) / 86_400
    for ago in range(70, 34, -7):
        decision = train(ratings[age.between(ago, ago + window_days)], models=models, split={"by": split})["gate"]
        assert decision["outcome"] == "promoted", decision["reason"]


def test_a_shops_invoices_are_read_as_purchases(real_data, train):
    source = real_data / "online-retail/invoices.csv.gz"
    summary = train(source, feedback="events", count_col="Quantity", models="hybrid,trending")
    counts = [summary["data"][key] for key in ("rows", "events", "guests", "returns", "rejected")]
    assert counts == [541_909, 397_924, 135_080, 8_905, 0]
    assert summary["metrics"]["hybrid"]["ndcg"] > 1.5 * summary["metrics"]["trending"]["ndcg"]
