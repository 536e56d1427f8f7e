"""Items that are only in the items file, and "more like this"."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import tasteflow
from tasteflow import InputError, Recommender
from tasteflow.serving import matrices
from tests.support import aisles, computed, purchases, write

NEW = ["160", "161", "162", "163"]


@pytest.fixture(scope="module")
def shop(train, tmp_path_factory):
    store = tmp_path_factory.mktemp("shop")
    return store, train(purchases(), store, items=aisles())


@pytest.fixture(scope="module")
def recommender(shop):
    return Recommender.open(shop[0])


def test_new_items_reach_the_lists_of_those_whom_they_fit(shop, recommender):
    lists = recommender.recommend(range(240))
    new = lists[lists["item"].isin(NEW)]
    assert len(new) >= 20
    assert (new["item"].astype(int) % 4 == new["user"].astype(int) % 4).all()
    assert new["reason"].str.fullmatch(r"new, and like Thing .*, which you bought").all()
    assert shop[1]["new_items"] == {
        "items": 4,
        "listed": new["item"].nunique(),
        "entries": len(new),
        "all_entries": 2400,
    }
    assert f"in {len(new)} of their 2,400 entries" in Path(shop[1]["report"]).read_text()
    assert "adds 4 new items" in shop[1]["data"]["notes"][-1]


def test_a_filter_can_leave_only_new_items_and_they_are_in_order_of_fit(recommender):
    lists = recommender.recommend(range(240), max_ratings=0)
    assert set(lists["item"]) == set(NEW)
    first = lists[lists["rank"] == 1]
    assert (first["item"].astype(int) % 4 == first["user"].astype(int) % 4).all()
    assert recommender.recommend(0, where="aisle=toys", max_ratings=0)["name"].tolist() == ["Thing 162"]


def test_someone_who_has_only_a_new_item_gets_its_kind_and_not_itself(recommender):
    listed = recommender.recommend(ratings=["Thing 161"], n=163)["item"]
    assert "161" not in set(listed)
    assert (listed[:10].astype(int) % 4 == 1).mean() > 0.5


def test_a_changed_attribute_refits_only_what_uses_it(shop, train):
    shutil.copytree(shop[0], ".tasteflow")
    summary = train(purchases(), items=aisles().assign(colour=lambda frame: frame["item"] % 7))
    assert {name for name in computed(summary) if ":" in name} == {
        *("fit:hybrid:trial", "fit:hybrid", "fit:hybrid:served", "evaluate:hybrid:validation", "evaluate:hybrid")
    }


def test_the_share_of_introductions_is_a_setting(train):
    def entries(share):
        settings = {"new_share": share, "coefficients": {"new": -30}}
        return train(purchases(), items=aisles(), models="hybrid", model={"hybrid": settings})["new_items"]["entries"]

    assert entries(0) == 0
    assert 24 <= entries(0.01) < entries(0.05)  # users who fit equally well all get the item


def test_a_new_item_is_placed_by_what_it_is(recommender):
    alike = recommender.similar("Thing 162")
    assert (len(alike), set(alike["item"].astype(int) % 4), set(alike["co_raters"])) == (10, {2}, {0})
    assert recommender.similar(2, max_ratings=0)["item"].tolist() == ["162"]
    assert recommender.similar(162, model="item-cooccurrence").empty


@pytest.mark.parametrize("options", [{}, {"n": 3, "where": "aisle!=tea"}, {"most_per": "aisle=2"}, {"model": "ease"}])
def test_the_table_of_similar_items_holds_each_items_own_answer(recommender, options):
    recommender.export("similar.parquet", table="similar", **options)
    table = pd.read_parquet("similar.parquet")
    assert not (table["item"] == table["other"]).any()
    assert table["rank"].max() <= options.get("n", 10)
    for item in ("0", "33", "161"):
        own, asked = table[table["item"] == item], recommender.similar(item, **options)
        assert own[["other", "co_raters"]].to_numpy().tolist() == asked[["item", "co_raters"]].to_numpy().tolist()


def test_co_raters_are_those_who_have_both(recommender):
    buyers, alike = purchases().groupby("item")["user"].agg(set), recommender.similar(4, min_ratings=1)
    assert alike["co_raters"].tolist() == [len(buyers[4] & buyers[int(item)]) for item in alike["item"]]


def test_too_many_similarities_are_refused(recommender, monkeypatch):
    monkeypatch.setattr(matrices, "_MOST_PAIRS", 100)
    with pytest.raises(InputError, match="--table similar, with -n"):
        recommender.export("all.parquet", table="similarities")
    with pytest.raises(InputError, match="--visitors is about users"):
        recommender.export("all.parquet", table="similar", visitors="*")


def test_similar_items_are_published_beside_the_lists(shop, recommender):
    shutil.copytree(shop[0], ".tasteflow")
    write(
        "tasteflow.toml",
        '[publish]\nto = "lists.csv"\nsimilar_to = "similar.csv"\nn = 2\nnever = ["4"]\nmodel = "popular"',
    )
    assert tasteflow.publish()["similar"]["rows"] == 2 * 164
    table = pd.read_csv("similar.csv")
    assert 4 not in set(table["other"])
    assert table[table["item"] == 4]["other"].astype(str).tolist() == recommender.similar(4, 2)["item"].tolist()
    write("similar.csv", "mine\n1\n")
    with pytest.raises(InputError, match="did not publish"):
        tasteflow.publish()
    write("tasteflow.toml", '[publish]\nto = "lists.csv"\nsimilar_to = "lists.csv"')
    with pytest.raises(InputError, match="a file, or a table, each"):
        tasteflow.publish()


def test_similar_items_need_a_model_that_has_them_before_anything_is_trained(train):
    with pytest.raises(InputError, match="`similar_to` under .publish. needs"):
        train(purchases(), models="popular", publish={"similar_to": "similar.csv"})
