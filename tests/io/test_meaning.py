"""Sheets, zeros and other markers, roles, and files of items."""

import numpy as np
import pandas as pd
import pytest

from tasteflow import InputError, Recommender
from tests.support import write


def sheet(items=6):
    random = np.random.default_rng(0)
    ratings = np.where(random.random((12, items)) < 0.4, np.nan, random.integers(1, 6, (12, items)))
    return pd.DataFrame(ratings, pd.Index(range(101, 113), name="User"), [f"Film {n}" for n in range(items)])


def reviews_in(frame):
    return {(str(user), str(item)): [rating] for (user, item), rating in frame.stack().dropna().items()}


SHEETS = {
    "summaries": lambda f: pd.concat([f.assign(Mean=f.mean(axis=1)), f.sum().to_frame("Total").T]).to_csv(
        index_label="User"
    ),
    "zeros for blanks": lambda f: f.fillna(0).to_csv(),
    "blank corner": lambda f: f.to_csv(index_label=""),
    "row numbers first": lambda f: f.reset_index().to_csv(),
    "a group first": lambda f: f.reset_index().set_index(pd.Index(["a", "b"] * 6, name="Class")).to_csv(),
    "remarks and ages": lambda f: f.assign(Remark="fine", Age=range(20, 32)).to_csv(),
    "title": lambda f: "Ratings by our class\n" + f.to_csv(sep=";", decimal=","),
    "a row for each item": lambda f: f.T.to_csv(index_label="Movie"),
}


@pytest.mark.parametrize("form", SHEETS)
def test_a_sheet_reads_as_the_plain_one(read, form):
    found = read(SHEETS[form](sheet()))
    assert (found.reviews, found.rejected) == (reviews_in(sheet()), 0)


def test_thousands_of_numbered_columns(read):
    frame = sheet(3_000).set_axis(range(3_000), axis=1)
    assert read(frame.to_csv(index_label="")).reviews == reviews_in(frame)


def test_a_first_column_that_repeats_is_not_taken_for_ids(read):
    text = sheet().set_axis(pd.Index(["a", "b"] * 6, name="Class")).to_csv()
    with pytest.raises(InputError, match="'Class' repeats"):
        read(text)
    assert read(text, user_col="#").reviews == reviews_in(sheet().set_axis(range(1, 13)))


def long(ratings):
    return "user,item,rating\n" + "".join(f"{row % 7},{row},{rating}\n" for row, rating in enumerate(ratings))


@pytest.mark.parametrize(
    ("ratings", "scale", "note"),
    [
        ([0, 1, 2] * 20, (0, 2), "0 is read as a rating"),
        ([0, 0, 0, 1] * 20, (0, 1), "0 is read as a rating"),
        (list(range(11)) * 5, (0, 10), "0 is read as a rating"),
        ([half / 2 for half in range(11)] * 5, (0, 5), "0 is read as a rating"),
        ([1, 2, 3, 4, 5] * 10 + [0], (1, 5), "0 is read as unrated"),
        ([1, 2, 3, 4, 5, 0, 0, 0, 0, 0] * 10, (1, 5), "0 is read as unrated"),
    ],
)
def test_what_zero_means(read, ratings, scale, note):
    found = read(long(ratings))
    assert tuple(found.scales[0].values()) == scale
    assert found.ratings == sum(rating >= scale[0] for rating in ratings)
    assert note in found.notes[0]


@pytest.mark.parametrize(
    ("ratings", "marker"),
    [(list(range(1, 11)) * 3 + [0] * 30, 0), (list(range(-10, 11)) * 2 + [99] * 30, 99), ([1, 2, 3, 4, 5, -1] * 9, -1)],
)
def test_a_pile_up_is_asked_about_and_settings_settle_it(read, ratings, marker):
    with pytest.raises(InputError, match=f"--missing={marker};.*--scale={min(ratings)},{max(ratings)}"):
        read(long(ratings))
    assert read(long(ratings), missing=[marker]).ratings == sum(rating != marker for rating in ratings)
    assert read(long(ratings), scale=(min(ratings), max(ratings))).ratings == len(ratings)


def test_markers_by_column(read):
    found = read("user,item,rating,food\na,1,9,9\na,2,4,3\n", missing={"food": [9]})
    assert found.reviews == {("a", "1"): [9, None], ("a", "2"): [4, 3]}


def test_an_item_seen_but_not_rated_stays_out_of_the_list(train):
    train(write("r.csv", "user,item,rating\na,1,5\na,2,0\nb,2,4\nb,3,1\nb,4,3\na,3,\n"), models="popular")
    assert Recommender.open().recommend("a")["item"].tolist() == ["4"]


def test_only_ratings_are_aspects(read):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"user": np.arange(900) // 30, "item": np.arange(900) % 30})
    for header in ("rating", "hoppiness", "price_rating", "price", "helpful_votes", "year"):
        frame[header] = random.integers(1, 6, 900)
    frame["hoppiness"] = frame["hoppiness"].where(frame.index % 2 == 0, frame["rating"])
    frame["companion"] = random.integers(1, 6, 900)
    frame["strength"], frame["seniority"] = 1 + frame["item"] % 5, 1 + frame["user"] % 5
    frame["spoiler"] = random.integers(0, 2, 900)
    found = read(frame.to_csv(index=False))
    assert found.aspects == ["hoppiness", "price"]
    assert list(found.described) == ["strength"]


def test_a_file_of_items_reports_its_join_and_may_not_contradict(train):
    ratings = write("r.csv", "user,item,item_name,rating\na,1,Up,5\nb,2,The Fly,4\nb,3,Big,3\nb,4,,3\n")
    items = write("i.tsv", "ref\tlabel\n1.0\tUp (2009)\n2.0\tFly, The\n4.0\tJaws\n", "utf-16")
    with pytest.raises(InputError, match="--items-key-col"):
        train(ratings, items=items, models="popular")
    columns = {"items_key_col": "ref", "items_name_col": "label"}
    assert (
        "i.tsv describes 3 of the 4 items (75%)."
        in train(ratings, items=items, models="popular", **columns)["data"]["notes"]
    )
    assert Recommender.open().recommend("a")["name"].tolist() == ["Fly, The", "Big", "Jaws"]
    with pytest.raises(InputError, match="contradicts the ratings on 2 of 2 names"):
        train(ratings, items=write("j.csv", "id,name\n1,Jaws\n2,Big\n"), models="popular")


@pytest.mark.parametrize(
    ("file", "counts", "aspects"),
    [
        ("beeradvocate/original-columns.csv", (10_015, 1, 62), "aroma appearance palate taste"),
        ("beeradvocate/test.parquet", (125_073, 0, 0), "aroma appearance palate taste"),
        ("movies-20x20/ratings.csv", (240, 0, 0), ""),
        ("movies-20x20/ratings.xlsx", (240, 0, 0), ""),
        ("ml-latest-small/ratings.csv", (100_836, 0, 0), ""),
        ("opentable/opentable.csv", (19_537, 0, 13_171), "food service ambience value"),
        ("uci-restaurant/rating_final.csv", (1_161, 0, 0), "food service"),
    ],
)
def test_public_files_need_no_flags(read, real_data, file, counts, aspects):
    found = read(real_data / file)
    assert ((found.rows, found.rejected, found.duplicates), found.aspects) == (counts, aspects.split())
