import gc
import weakref

import numpy as np
import pandas as pd
import pytest

from tasteflow import InputError, InputWarning, Recommender
from tasteflow.config.schema import Config
from tasteflow.ranking.top_n import rank
from tasteflow.serving.version import Version
from tasteflow.store.versions import Store
from tests.support import ITEM, OVERALL, USER, write

every_model = pytest.mark.parametrize(
    "model", [name for name, entry in Config().entries().items() if not entry.kind.needs_events]
)


@pytest.fixture(scope="module")
def someone(reviews):
    counts = reviews[USER].value_counts()
    return (counts - 25).abs().idxmin()


@every_model
def test_a_new_user_gets_what_a_stored_twin_does(recommender, reviews, someone, model):
    theirs = reviews[reviews[USER] == someone].assign(**{USER: "twin"})
    stored, new = (
        recommender.recommend(someone, model=model),
        recommender.recommend("twin", model=model, ratings=theirs),
    )
    assert len(set(stored["item"]) & set(new["item"])) >= (8 if "mf" in model or model == "hybrid" else 10)
    assert not new["fallback"].any()


def test_a_new_rating_replaces_the_stored_one_and_leaves_the_list(recommender, reviews, someone):
    first = recommender.recommend(someone).iloc[0]
    assert first["item"] not in set(recommender.recommend(someone, ratings={first["name"].upper(): 5})["item"])
    rated = reviews[reviews[USER] == someone][ITEM]
    sour, sweet = (
        recommender.predict(someone, first["item"], ratings=dict.fromkeys(rated, rating))[0] for rating in (1, 5)
    )
    assert sour + 1.5 < recommender.predict(someone, first["item"])[0] < sweet


def test_a_mapping_and_a_table_of_ratings_agree(recommender):
    table = write(
        "new.csv", "user,item,rating,aroma,date\nzed,5,1,1,2020-01-01\nzed,7,2,,2021-01-01\nzed,5,5,3,2019-01-01\n"
    )
    mapping = {5: {"overall": 1, "aroma": 1}, "7": 2}
    from_table = recommender.recommend(ratings=table, model="mf")
    assert set(from_table.pop("user")) == {"zed"}
    pd.testing.assert_frame_equal(from_table, recommender.recommend(ratings=mapping, model="mf"))


@every_model
def test_no_history_gets_a_labelled_fallback(recommender, beers, model):
    trending = recommender.recommend(ratings={beers["count"].idxmin(): 3}, model="trending")["item"].tolist()
    for listed in (recommender.recommend(model=model), recommender.recommend("stranger", model=model, new=True)):
        assert (listed["item"].tolist() == trending) == (model != "hybrid")  # which has a fallback of its own
        assert listed["fallback"].all()
        assert listed["reason"].str.startswith("fallback").all()


@every_model
def test_filters_keep_the_order_and_the_list_full(recommender, beers, someone, model):
    everything = recommender.recommend(someone, n=500, model=model)["item"]
    never = everything[:3].tolist()
    open_items = beers[(beers["abv"] < 8) & (beers["style"] != "IPA") & (beers["count"] >= 20)].index[5:]
    listed = recommender.recommend(
        someone,
        model=model,
        only=beers.index[beers.index >= open_items[0]],
        never=never,
        min_ratings=20,
        where=["beer_abv < 8", "Style!=ipa"],
    )
    assert listed["item"].tolist() == [item for item in everything if item in open_items and item not in never][:10]
    assert len(listed) == 10


def test_conditions(recommender, beers):
    def matching(where):
        return set(recommender.recommend(n=500, where=where)["item"])

    two_styles = set(beers[beers["style"].isin(["IPA", "Stout"])].index)
    assert matching("style=IPA|stout") == matching({"style": ["IPA", "Stout"]}) == two_styles
    assert matching("name~ed gose") == set(beers[beers["style"] == "Gose"].index)
    assert matching("abv>=99") == set()


@pytest.mark.parametrize("model", ["hybrid", "bayes-mf", "item-adjusted"])
def test_a_reason_cites_the_users_own_ratings(recommender, reviews, someone, model):
    theirs = reviews[reviews[USER] == someone]
    given = {f"{name} ({rating:g})" for name, rating in zip(theirs["beer_name"], theirs[OVERALL], strict=True)}
    reasons = recommender.recommend(someone, model=model)["reason"]
    cited = [part for reason in reasons if reason.startswith("you rated ") for part in reason[10:].split(", ")]
    # hybrid cites nothing for an item that is listed because it is trending.
    assert len(cited) > (5 if model == "hybrid" else 10)
    assert set(cited) <= given


def test_many_users_in_one_call(recommender):
    users = ["generated-9", "generated-3", "generated-9"]
    together = recommender.recommend(np.array(users), n=3, weights="aroma=2")
    assert together["user"].tolist() == ["generated-9"] * 3 + ["generated-3"] * 3
    assert (
        together["item"][3:].tolist() == recommender.recommend("generated-3", n=3, weights="aroma=2")["item"].tolist()
    )
    assert recommender.recommend([]).empty


def test_an_ambiguous_name_lists_its_candidates(train):
    items = write("items.csv", "movieId,title,genres\n1,Emma,Drama|Comedy\n2,Emma,Drama\n3,Up,Comedy\n4,1917,War\n")
    train(write("r.csv", "user,item,rating\na,1,5\nb,1,4\nb,2,3\nb,3,1\na,4,2\n"), items=items, models="item-cosine")
    recommender = Recommender.open()
    with pytest.raises(InputError, match=r"2 items are named 'emma'.* 1 \(2 ratings\), 2 \(1 rating"):
        recommender.similar("emma")
    assert set(recommender.similar("UP")["item"]) == {"1", "2"}
    assert recommender.recommend(where="genres=Comedy")["item"].tolist() == ["1", "3"]
    with pytest.warns(InputWarning, match="'1917'"):
        assert "4" in set(recommender.recommend(never=[1917])["item"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ratings": {5: 9}}, "9 is outside this version's scale, 1 to 5"),
        ({"ratings": {5: {"arome": 4}}}, "Nearest: 'aroma'"),
        ({"ratings": {5: "good"}}, "Cannot read"),
        ({"ratings": pd.DataFrame({"user": ["a"], "item": [5], "rating": [0]})}, "Line 1 .* outside the scale"),
        ({"only": ["Generated Nothing"]}, "None of the items"),
        ({"where": "stile=IPA"}, "Nearest: 'style'"),
        ({"where": "style=Stuot"}, "Nearest: 'Stout'"),
        ({"where": "style<3"}, "holds no numbers"),
        ({"where": "abv<strong"}, "needs a number"),
        ({"where": "style~IPA,abv<6"}, "two conditions"),
        ({"ratings": [(5, 4)]}, "each item needs one"),
        ({"weights": [2, 1]}, "name=number"),
        ({"where": "strong"}, "Cannot read the condition"),
    ],
)
def test_mistakes_are_named(recommender, options, message):
    with pytest.raises(InputError, match=message):
        recommender.recommend("generated-3", **options)


def test_a_scorer_that_is_no_longer_kept_is_freed_at_once(trained):
    """A server makes one for each request's weights, and each holds arrays as long as the catalogue."""
    version = Version.open(Store(trained))
    gc.disable()
    try:
        for name in version.manifest.models:
            scorer = version.model(name).mix(version.manifest.target)
            rank(scorer, version.histories.block(slice(0, 5)), 10, version.fallback)
            left, scorer = weakref.ref(scorer), None
            assert left() in (None, version.model(name)), name
    finally:
        gc.enable()
