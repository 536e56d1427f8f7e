"""The readers accept no guess that the data contradicts."""

import json
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tasteflow import InputError, Recommender
from tasteflow.io.formats.arrow import save_frame

SHEET = "Name,Alien,Up,Heat\nAnn,5,3,\nBob,2,4,4\nCy,1,,3\n"
RATINGS = {
    (user, item): [float(rating)]
    for user, *ratings in (line.split(",") for line in SHEET.split()[1:])
    for item, rating in zip(("Alien", "Up", "Heat"), ratings, strict=True)
    if rating
}


@pytest.mark.parametrize(
    "header", ["Const,Your Rating,Title,IMDb Rating,Year,Num Votes", "Const,Mine,Title,IMDb,Year,Popularity"]
)
def test_one_persons_export_has_no_users(read, header):
    with pytest.raises(InputError, match="holds the user|no user column"):
        read(f"{header}\ntt01,8,First Film,7.1,1999,52000\ntt02,6,Second,6.4,2004,810\ntt03,9,Third,8.2,1971,9900\n")


@pytest.mark.parametrize(
    "start", ["Timestamp,Your name,How old are you?", "Zeitstempel,Wie heißt du?,Alter", "Timestamp,Name,Postcode"]
)
def test_the_answers_to_a_form(read, start):
    rows = ["9/13/2024 10:00:11,Ann,34,5,3,", "9/13/2024 10:02:40,Bob,51,2,4,4", "9/14/2024 8:00:00,Cy,19,1,,3"]
    found = read("\n".join([f"{start},Alien,Up,Heat", *rows, ""]))
    assert (found.reviews, found.scales) == (RATINGS, [{"low": 1, "high": 5}])
    assert start.split(",")[2] in " ".join(found.notes)


@pytest.mark.parametrize(
    "row", ["Spread,1.37,0.92,1.18", "Schnitt,2.7,3.5,3.3", "Summe,18,17,27", "% liked,50%,67%,33%"]
)
def test_a_row_that_is_off_the_scale_or_the_step_is_no_user(read, row):
    found = read(f"{SHEET}{row}\n")
    assert found.reviews == RATINGS
    assert row.split(",")[0] in found.notes[-1]


def test_a_column_of_means_is_no_item_and_a_fine_scale_is_no_summary(read):
    assert read("Name,Alien,Up,Heat,Ø\nAnn,5,3,,4.1\nBob,2,4,4,3.33\nCy,1,,3,2\n").reviews == RATINGS
    assert read("Name,A,B,C\nAnn,4.2,3.1,2\nBob,2.5,4,4\nCy,1.3,2.7,3.9\n").ratings == 9
    assert read(f"{SHEET}Di,3.5,4.5,0.5\n").ratings == 10


def large_sheet():
    ratings = np.random.default_rng(0).integers(1, 6, (25, 6))
    return pd.DataFrame(ratings, columns=list("ABCDEF")).rename(index="p{}".format).rename_axis("Name")


def test_counts_just_above_the_top_are_no_ratings(read):
    sheet = large_sheet().assign(Hours=np.arange(25) % 9 + 1)
    for text in (sheet.to_csv(), large_sheet().to_csv() + "Stimmen,9,8,10,7,9,6\n"):
        found = read(text)
        assert (found.ratings, found.scales) == (150, [{"low": 1, "high": 5}])


def test_a_favourite_item_and_a_precise_user_are_kept(read):
    assert read("name,A,B,C,D\nann,10,20,90,15\nbob,20,10,85,30\ncy,15,25,95,80\ndi,30,15,80,70\n").ratings == 16
    assert read("name,A,B,C\nann,4,3,5\nbob,3.75,4.25,3.8\ncy,2,3,4\ndi,5,4,4\n").ratings == 12
    assert read((large_sheet() * 2).to_csv()).ratings == 150


def test_a_first_row_of_words_is_no_row_of_units(read):
    assert read("user,item,rating,taste\nann,x,4 stars,3 stars\nb,x,2,2\nc,x,1,1\n").ratings == 3


def test_a_books_author_is_no_user(read):
    with pytest.raises(InputError, match="holds the user"):
        read("Book Id,Title,Author,My Rating\n11,Dune,Herbert,5\n25,Emma,Austen,3\n")


def test_labelled_points_and_halves(read):
    found = read("user,item,rating\na,x,5 - Loved it\nb,x,2½\nc,x,3 1/2\nd,x,1 (worst)\ne,x,5-Jan\n")
    assert ([*found.reviews.values()], found.rejected) == ([[5], [2.5], [3.5], [1]], 1)


@pytest.mark.parametrize(
    ("written", "counts"),
    [
        (["2", "1,200", "1,200,000", "(1)"], [2, 1_200, 1_200_000]),
        (["2", "1.200", "1 200", "1-"], [2, 1_200, 1_200]),
        (["2.000", "1.200", "3.000", "-1.000"], [2, 1.2, 3]),
        (["2", "1.125", "0.5", "-1"], [2, 1.125, 0.5]),
    ],
)
def test_counts_as_an_accountant_writes_them(read, written, counts):
    found = read("user,item,quantity\n" + "".join(f'a,p{row},"{count}"\n' for row, count in enumerate(written)))
    assert ([found.reviews["a", f"p{row}"][0] for row in range(3)], found.returns) == (counts, 1)


def test_a_row_of_units_with_no_user(read):
    assert read("user,item,rating\n,,-\na,x,4\nb,x,2\n").rejected == 0


def test_a_time_of_digits_alone(read):
    found = read("user,item,rating,time\na,x,4,20240102030405\nb,x,2,20240103000000\n")
    assert found.times["a", "x"] == pd.Timestamp("2024-01-02 03:04:05").timestamp()


def test_json_with_several_arrays_or_a_long_first_line(read):
    rows = [{"tags": [{"text": "x" * 5_000}], "user": user, "item": "x", "rating": len(user)} for user in ("a", "bo")]
    assert read("".join(json.dumps(row) + "\n" for row in rows)).ratings == 2
    with pytest.raises(InputError, match="several arrays"):
        read(json.dumps({"old": rows, "new": rows}))


def test_an_aspect_stays_one_when_its_values_change(train):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"user": np.arange(200) // 10, "item": np.arange(200) % 10})
    frame["rating"] = random.integers(1, 6, 200)
    for hops in (frame["rating"], random.permutation(frame["rating"])):
        assert train(frame.assign(hops=hops), models="bias")["data"]["aspects"] == ["hops"]
    assert train(frame.assign(hops=hops), "new", models="bias")["data"]["aspects"] == []


def test_codes_are_no_aspects_and_are_listed_as_unused(read):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"user": np.arange(200) // 10, "item": np.arange(200) % 10})
    for header, top in (("rating", 5), ("temperature", 6), ("companion", 4), ("location", 23)):
        frame[header] = random.integers(1, top + 1, 200)
    for rows in (8, 200):
        found = read(frame[:rows].to_csv(index=False))
        assert (found.aspects, found.scales[0]["high"]) == ([], 5)
    assert "These columns were not used: 'temperature', 'companion', 'location'." in found.notes


def test_money_is_no_rating(read):
    found = read("customer_id,product_id,quantity,value\nc1,p1,1,19.99\nc1,p2,2,4.5\nc2,p1,1,18\n")
    assert found.doubtful == ["quantity", "value"]


@pytest.mark.parametrize("written", ["{}/10", "{} / 10", "{} out of 10 stars"])
def test_fractions_are_read_on_their_own_scale(read, written):
    rows = [f"{user},x,{written.format(aroma)},{taste}/5,{overall}" for user, aroma, taste, overall in ["a734", "b245"]]
    found = read("\n".join(["user,beer,aroma,taste,rating", *rows, ""]))
    assert found.reviews == {("a", "x"): [4, 7, 3], ("b", "x"): [5, 2, 4]}
    assert [(scale["low"], scale["high"]) for scale in found.scales] == [(4, 5), (1, 10), (1, 5)]
    with pytest.raises(InputError, match="out of 5, and some out of 10"):
        read("user,item,rating\na,x,4/5\nb,x,7/10\n")
    with pytest.raises(InputError, match="out of 2, and some above that"):
        read("user,item,rating\na,x,1/2\nb,x,4\nc,x,5\n")


@pytest.mark.parametrize("days", [["2024-01-02"], ["2024-01-02", "2024-01-03"]])
def test_a_column_in_the_folders_names_is_kept(train, days):
    frame = pd.DataFrame({"user": "ann", "item": "x", "rating": [1, 5][: len(days)], "date": days[::-1]})
    pd.concat([frame, frame.assign(user="bob", rating=3)]).to_parquet("parts", partition_cols=["date"])
    data = train("parts", models="popular")["data"]
    assert (data["columns"]["time"], data["newest"]) == ("date", pd.Timestamp(days[-1]).timestamp())


def test_a_zones_abbreviation_is_asked_about(read):
    text = "user,item,rating,time\na,x,4,2024-07-01 12:00:00 BST\nb,x,2,2024-01-01 12:00:00 GMT\n"
    with pytest.raises(InputError, match="ends in BST"):
        read(text)
    expected = [pd.Timestamp(each).timestamp() for each in ("2024-07-01 11:00", "2024-01-01 12:00")]
    assert list(read(text, time_zone="Europe/London").times.values()) == expected
    with pytest.raises(InputError, match="ends in BST, which America/New_York does not use"):
        read(text, time_zone="America/New_York")


@pytest.mark.parametrize(("word", "settings"), [("Not seen", {}), ("NA", {}), ("nie", {"missing": "Nie"})])
def test_words_for_unrated_in_a_sheet(read, word, settings):
    found = read(f"Name,Alien,Up,Heat,Big\nAnn,5,3,{word},{word}\nBob,2,4,4,{word}\nCy,1,{word},3,2\n", **settings)
    assert (found.reviews, found.rejected) == (RATINGS | {("Cy", "Big"): [2]}, 0)


def test_a_column_called_time_need_not_hold_times(read):
    found = read("user,item,rating,Time,Date\na,x,4,Weekday,2024-01-02\nb,x,2,Weekend,2024-01-03\n")
    assert (found.columns["time"], found.ratings) == ("Date", 2)


@pytest.mark.parametrize(
    "change",
    [
        lambda f: f.astype({"rating": "float16"}),
        lambda f: f.assign(rating=f["rating"].map(lambda each: Decimal(f"{each:.2f}")), user=f["user"].map(Decimal)),
        lambda f: f.astype("category"),
        lambda f: f.astype({"rating": pd.SparseDtype(float), "user": pd.SparseDtype(int)}),
        lambda f: f.assign(time=f["time"].dt.to_period("D")),
    ],
)
def test_a_dataframes_types(read, change):
    frame = pd.DataFrame(
        {"user": [1, 2], "item": ["x", "y"], "rating": [4.5, 2], "time": pd.date_range("2024", periods=2)}
    )
    save_frame(change(frame), Path("frame"))
    found = read(Path("frame"))
    assert found.reviews == {("1", "x"): [4.5], ("2", "y"): [2]}
    assert list(found.times.values()) == [1_704_067_200, 1_704_153_600]


@pytest.mark.parametrize("bad", ["a,x,4,5,6,7,8", "7,8,lovely"])
def test_bad_rows_are_not_blamed_on_the_header(read, bad):
    good = "user,item,rating\na,x,4\n" if bad[0] == "a" else "1,2,4\n1,3,2\n"
    with pytest.raises(InputError, match="of the rows of ratings.csv cannot be used"):
        read(good + f"{bad}\n" * 18)


def test_a_stores_path_may_look_like_a_pattern(train, reviews):
    train(reviews, "a*b[1]?", models="popular")
    assert len(Recommender.open("a*b[1]?").recommend()) == 10
    assert [path.name for path in Path().iterdir()] == ["a*b[1]?"]
