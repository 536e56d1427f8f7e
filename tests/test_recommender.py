from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tasteflow
from tasteflow import InputError, Recommender
from tasteflow.store.versions import Store
from tests.support import ITEM, USER

ASPECTS = ["aroma", "appearance", "palate", "taste"]
SOMEONE = "generated-3"


@pytest.fixture(scope="module")
def recommender(trained):
    return Recommender.open(trained)


def test_a_list_has_names_ratings_and_its_source(recommender, reviews):
    listed = recommender.recommend(SOMEONE, model="mf", weights={"aroma": 3}, blend="aspects")
    assert listed["rank"].tolist() == list(range(1, 11))
    assert set(listed["item"]).isdisjoint(reviews[reviews[USER] == SOMEONE][ITEM].astype(str))
    assert all(name.endswith(f" {item}") for name, item in zip(listed["name"], listed["item"], strict=True))
    np.testing.assert_allclose(listed["rating"], listed[ASPECTS] @ np.array([3, 1, 1, 1]) / 6, atol=1e-4)
    np.testing.assert_allclose(listed["score"], listed["rating"], atol=1e-4)
    assert (set(listed["model"]), set(listed["version"])) == ({"mf"}, {recommender.version})


def test_predictions_keep_their_order_and_match_the_lists(recommender):
    lists = pd.concat([recommender.recommend(user, model="mf").assign(user=user) for user in ("generated-9", SOMEONE)])
    lists = lists.sample(frac=1, random_state=0)
    np.testing.assert_allclose(
        recommender.predict(lists["user"], lists["item"].astype(int), model="mf"), lists["rating"], atol=1e-5
    )


def test_weights_skip_a_model_that_cannot_use_them(train, reviews):
    train(reviews, models="popular,bias")
    recommender = Recommender.open()
    plain, weighted = (recommender.recommend(SOMEONE, weights=weights) for weights in (None, "aroma=2"))
    assert (set(plain["model"]), set(weighted["model"])) == ({"popular"}, {"bias"})
    assert plain["aroma"].between(1, 5).all()


@pytest.mark.parametrize("weights", [None, "aroma=3"])
def test_factors_by_id_give_the_predicted_ratings(train, reviews, weights):
    train(
        reviews.assign(**{name: 2 * reviews[name] for name in reviews if name.endswith(("overall", *ASPECTS))}),
        models="mf,bias",
    )
    recommender = Recommender.open()
    user, items = (
        recommender.factors("user", weights=weights).loc[SOMEONE],
        recommender.factors("item", weights=weights),
    )
    ratings = items["bias"] + user["bias"] + items.drop(columns="bias") @ user.drop("bias")
    predicted = recommender.predict([SOMEONE] * len(items), items.index, weights, "mf")
    np.testing.assert_allclose(ratings.clip(upper=10), predicted, atol=1e-4)
    assert recommender.export("f.parquet", table="item-factors", weights=weights) == len(items)
    pd.testing.assert_frame_equal(
        pd.read_parquet("f.parquet").set_index("item")[items.columns], items, check_index_type=False
    )
    with pytest.raises(InputError, match="bias has no factors"):
        recommender.factors("user", model="bias")


def test_the_configured_store_is_used_and_comparisons_are_frames(trained):
    Path("tasteflow.toml").write_text(f'store = "{trained}"')
    metrics, tables = Recommender.open().metrics, tasteflow.compare(frames=True)
    assert tables["metrics"].set_index("model")["nDCG@10"].to_dict() == metrics["ndcg"].to_dict()
    lists = tasteflow.compare(user=SOMEONE, frames=True)["lists"].query("model == 'mf'")[["rank", "item", "name"]]
    assert (
        lists.to_numpy().tolist()
        == Recommender.open().recommend(SOMEONE, model="mf")[lists.columns].to_numpy().tolist()
    )
    assert set(tables["differences"]["verdict"]) <= {"better", "worse", "cannot tell"}


def test_a_file_of_items_may_be_named_by_text(recommender):
    first, second = recommender.recommend(SOMEONE, n=2)["item"]
    Path("items.csv").write_text(f"item\n{first}\n")
    assert recommender.recommend(SOMEONE, n=1, never_file="items.csv")["item"].tolist() == [second]
    assert recommender.recommend(SOMEONE, only_file="items.csv")["item"].tolist() == [first]


def test_similar_takes_the_filters(recommender):
    everything = recommender.similar(5, n=150)
    stouts = everything[everything["name"].str.contains("Stout")]["item"].tolist()
    assert recommender.similar(5, n=3, where="style=Stout", never=stouts[0])["item"].tolist() == stouts[1:4]


def test_similar_counts_co_raters(recommender, reviews):
    item = reviews[ITEM].mode()[0]
    similar = recommender.similar(item, n=5, model="item-cosine")
    raters = reviews.groupby(ITEM)[USER].agg(set)
    assert similar["co_raters"].tolist() == [len(raters[item] & raters[int(other)]) for other in similar["item"]]
    assert similar["similarity"].is_monotonic_decreasing
    assert str(item) not in set(recommender.similar(item, n=500, model="mf")["item"])


def test_export_and_the_stored_lists_match_the_queries(recommender, trained):
    assert recommender.export("lists.parquet") == 200 * 10
    exported, store = pd.read_parquet("lists.parquet"), Store(trained)
    pd.testing.assert_frame_equal(
        pd.read_parquet(store.artifact(store.manifest(), "score").path / "lists"), exported, check_dtype=False
    )
    assert exported[exported["user"] == SOMEONE]["item"].tolist() == recommender.recommend(SOMEONE)["item"].tolist()


def test_a_refused_export_leaves_the_old_file(recommender):
    Path("lists.csv").write_text("old")
    with pytest.raises(InputError, match="at least one place"):
        recommender.export("lists.csv", n=0)
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [("lists.csv", "old")]


def test_threads_can_share_it(trained):
    shared, weightings = Recommender.open(trained), [{"aroma": n % 50 + 1} for n in range(150)]
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda weights: shared.recommend(SOMEONE, weights=weights), weightings))
    assert all(
        listed.equals(shared.recommend(SOMEONE, weights=weights))
        for listed, weights in zip(found, weightings, strict=True)
    )


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda r: r.recommend("generated-3x"), "Unknown user 'generated-3x'. Nearest: 'generated-3'"),
        (lambda r: r.similar("1500"), "Unknown item '1500'. Nearest: '150'"),
        (lambda r: r.recommend(SOMEONE, weights="arome=2"), "Unknown aspect 'arome'. Nearest: 'aroma'"),
        (
            lambda r: r.recommend(SOMEONE, model="item-cosin"),
            "Unknown model 'item-cosin'. Nearest: 'item-cosine'",
        ),
        (lambda r: r.recommend(SOMEONE, model="popular", weights="aroma=2"), "popular cannot use weights"),
        (lambda r: r.recommend(SOMEONE, blend="halve"), "Unknown blend 'halve'"),
        (lambda r: r.predict([SOMEONE], [1], model="popular"), "predicts no rating"),
        (lambda r: r.predict([SOMEONE], [1, 2]), "1 users and 2 items"),
        (lambda r: r.similar(1, model="bias"), "no similarities"),
        (lambda r: r.export("lists.xml"), "end its name in"),
        (lambda r: Recommender.open("nowhere"), "no trained version"),
    ],
)
def test_mistakes_are_named(recommender, ask, message):
    with pytest.raises(InputError, match=message):
        ask(recommender)


def test_an_unknown_id_in_pairs_is_never_silent(recommender):
    with pytest.warns(UserWarning, match=r"1 of 2 users are unknown .* 'generated3' \(nearest: 'generated-3'"):
        assert np.isfinite(recommender.predict([SOMEONE, "generated3"], [1, 1])).all()


def test_help_and_completion_show_what_is_loaded_on_first_use():
    assert {"train", "Recommender"} <= set(dir(tasteflow))
