"""Names, ratings and tables as people type them into a query."""

import json
import unicodedata

import pandas as pd
import pytest

from tasteflow import InputError, Recommender
from tasteflow.cli import run
from tasteflow.text import as_number
from tests.support import write

ITEMS = [
    "1: Toy Story (1995)",
    "Matrix, The (1999)",
    "The OA",
    "Pale\u00a0Ale",
    "Red Lager",
    "Dune (1984)",
    "Dune (2021)",
]
USERS = ["José", "ann", "bob", "cy"]


@pytest.fixture(scope="module")
def store(train, tmp_path_factory):
    rows = [
        (user, item, 3 + (row + column) % 3, 3 + row % 3)
        for row, user in enumerate(USERS)
        for column, item in enumerate(ITEMS)
        if (row + column) % 2
    ]
    train(
        pd.DataFrame(rows, columns=["user", "item", "rating", "aroma"]),
        folder := tmp_path_factory.mktemp("s"),
        models="bias",
    )
    return folder


@pytest.fixture(scope="module")
def recommender(store):
    return Recommender.open(store)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("Toy Story (1995)", 0),
        ("toy story", 0),
        ("The Matrix", 1),
        ("matrix", 1),
        ("Pale Ale", 3),
        ("Réd Lager", 4),
        ("Red\u00a0Lager", 4),
        ("dune (2021)", 6),
    ],
)
def test_an_item_is_found_as_it_is_typed(recommender, typed, meant):
    assert recommender.recommend(only=[typed])["item"].tolist() == [ITEMS[meant]]


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("Dune", "2 items are named"),
        ("Dune (2000)", "Unknown"),
        ("The Red Lager", "Unknown"),
        ("The Matrx", "Nearest: 'Matrix"),
    ],
)
def test_a_doubtful_name_is_not_guessed(recommender, typed, message):
    with pytest.raises(InputError, match=message):
        recommender.recommend(only=[typed])


@pytest.mark.parametrize(
    "text", ["item,\nPale Ale,\nRed Lager,\n", "Pale Ale,,\nRed Lager,,\n", "item,why\nPale Ale,\nRed Lager,\n"]
)
def test_every_row_of_a_list_counts(recommender, text):
    assert set(recommender.recommend(never_file=write("never.csv", text))["item"]) == set(ITEMS) - set(ITEMS[3:5])


def test_an_attribute_may_have_a_decimal_comma():
    assert [as_number(text) for text in ("5,5", "5.5 %", "\uff15\uff0e\uff15")] == [5.5] * 3
    assert pd.isna(as_number("1,200"))


def test_an_accent_is_the_same_however_it_is_typed(recommender):
    table = write("new.csv", unicodedata.normalize("NFD", "user,item,rating\nJosé,Red Lager,4\n"))
    listed = recommender.recommend(ratings=table)
    assert (set(listed["user"]), len(listed)) == ({"José"}, 3)


def test_a_rating_may_be_off_the_range_that_was_seen_but_not_off_any_scale(recommender):
    hated, fair = (recommender.recommend(rated=[f"Red Lager={rating}"])["rating"].mean() for rating in (1, 4))
    assert hated < fair
    with pytest.raises(InputError, match="outside this version's scale"):
        recommender.recommend(rated=["Red Lager=9"])


def test_a_fraction_must_be_on_the_versions_scale(recommender):
    assert len(recommender.recommend(ratings=write("new.csv", "user,item,rating\nzed,Red Lager,4/5\n")))
    with pytest.raises(InputError, match="out of 10, but this version's go up to 5"):
        recommender.recommend(ratings=write("new.csv", "user,item,rating\nzed,Red Lager,4/10\n"))


def test_a_rating_may_come_with_aspects(recommender):
    expected = recommender.recommend(ratings={"Matrix, The (1999)": {"overall": 5, "aroma": 3}})
    pd.testing.assert_frame_equal(recommender.recommend(rated=["Matrix, The (1999)=5,aroma=3"]), expected)


def test_one_pair_needs_no_file(store, recommender, capsys):
    assert run(["predict", "ann", "The OA", "--store", str(store), "--json"]) == 0
    assert [row["rating"] for row in json.loads(capsys.readouterr().out)["ratings"]] == [
        *recommender.predict(["ann"], ["The OA"])
    ]


def test_preferences_may_have_remarks_but_no_misspelt_aspect(recommender):
    assert recommender.export(
        "a.csv", preferences=write("p.csv", "user,aroma,Remarks\nann,2,loves hops\nbob,1E+00,\ncy,n/a,\n")
    )
    with pytest.raises(InputError, match="Nearest: 'aroma'"):
        recommender.export("a.csv", preferences=write("p.csv", "user,aromma\nann,2\n"))
