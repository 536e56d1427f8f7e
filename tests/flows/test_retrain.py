import numpy as np
import pandas as pd
import pytest

from tasteflow import InputError, Recommender
from tasteflow.store.versions import Store
from tests.support import ITEM, OVERALL, USER, checksums, write

RATINGS = [OVERALL, "review_aroma", "review_appearance", "review_palate", "review_taste"]


def test_a_test_files_pairs_are_in_no_fit(train, reviews):
    test, rest = reviews[-1000:], reviews[:-1000]
    train(reviews, "leaky", test=test, models="bias")
    poisoned = pd.concat([rest, test.assign(**dict.fromkeys(RATINGS, 1.0))])
    train(poisoned, "poisoned", test=test, models="bias")
    for stage in ("fit:bias:trial", "fit:bias", "fit:bias:served"):
        assert checksums("leaky", stage) == checksums("poisoned", stage)
    user = test[USER].mode()[0]
    listed = Recommender.open("leaky").recommend(user, n=200)["item"]
    assert set(listed).isdisjoint(reviews[reviews[USER] == user][ITEM].astype(str))


def test_rmse_is_pooled_over_unknown_users_and_items_too(train, reviews):
    test = reviews[-600:].reset_index(drop=True)
    test.loc[:50, USER], test.loc[30:90, ITEM] = [f"new {n}" for n in range(51)], range(9000, 9061)
    summary = train(reviews[:-600], test=test, models="mf", weights="aroma=2", blend="pooled")
    with pytest.warns(UserWarning, match="are unknown"):
        predicted = Recommender.open().predict(test[USER], test[ITEM])
    truth = test[RATINGS] @ np.array([2, 2, 1, 1, 1]) / 7
    assert summary["metrics"]["mf"]["rmse"] == pytest.approx(np.sqrt(np.mean((predicted - truth) ** 2)), rel=1e-5)


def test_rescaling_the_ratings_only_rescales_the_predictions(train, reviews, trained):
    train(reviews.assign(**{column: (reviews[column] - 1) * 25 for column in RATINGS}))
    usual, rescaled = Recommender.open(trained), Recommender.open()
    for model in Store(trained).manifest().raters:
        before, after = (
            each.predict(reviews[USER][:99], reviews[ITEM][::-1][:99], model=model) for each in (usual, rescaled)
        )
        np.testing.assert_allclose(after, (before - 1) * 25, atol=1e-6)


def test_aspects_alone_make_their_mean_the_overall_rating(train, reviews):
    train(reviews.drop(columns=OVERALL), models="bias")
    listed = Recommender.open().recommend(reviews[USER][0])
    np.testing.assert_allclose(
        listed["rating"], listed[["aroma", "appearance", "palate", "taste"]].mean(axis=1), atol=0.03
    )


def test_a_single_rating_trains(train):
    summary = train(write("one.csv", "user,item,rating\nann,1,0\n"), feedback="ratings")
    assert summary["metrics"]["mf"]["ndcg"] is None
    assert Recommender.open().recommend("ann").empty
    assert Recommender.open().predict(["ann"], [1]).tolist() == [0]


def test_names_come_from_a_file_of_items(train):
    ratings = write("ratings.csv", "userId,movieId,rating\n1,10,4\n2,20,5\n2,30,3\n")
    train(ratings, items=write("movies.csv", 'movieId,title\n20,"Fly, The"\n99,Unrated\n'), models="popular")
    assert Recommender.open().recommend(1)["name"].fillna("").tolist() == ["Fly, The", "", "Unrated"]
    with pytest.raises(InputError, match=r"No item in other\.csv is in the ratings"):
        train(ratings, items=write("other.csv", "movieId,title\ntt1,Up\n"), models="popular")


def test_textbook_forms_are_champions_only_alone(train, reviews):
    assert set(train(reviews, models="bias,mf-textbook")["champions"].values()) == {"bias"}
    with pytest.raises(InputError, match="mf-textbook cannot use weights. These can: 'bias'"):
        Recommender.open().recommend(reviews[USER][0], weights="aroma=2", model="mf-textbook")
    assert set(train(reviews, models="mf-textbook")["champions"].values()) == {"mf-textbook"}


def test_a_failed_run_leaves_the_current_version(train, reviews):
    version = train(reviews, models="popular")["version"]
    with pytest.raises(InputError, match="diverged"):
        train(reviews, models="mf", model={"mf": {"rate": 99, "l2": 0, "prior": 0}})
    assert Store(".tasteflow").version_ids() == [version] == [Recommender.open().version]
