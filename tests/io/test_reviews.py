import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tasteflow import InputError
from tasteflow.io.formats.arrow import save_frame
from tests.support import write

CLEAN = "user,item,rating\nann,007,4\nann,7,2.5\nNA,#1,1\n"
EXPECTED = {("ann", "007"): [4], ("ann", "7"): [2.5], ("NA", "#1"): [1]}


def test_csv_gzip_and_parquet_agree(read):
    Path("r.csv.gz").write_bytes(gzip.compress(CLEAN.encode()))
    pd.read_csv("r.csv.gz", dtype={"item": str}, keep_default_na=False).to_parquet("r.parquet")
    assert read(CLEAN).reviews == read(Path("r.csv.gz")).reviews == read(Path("r.parquet")).reviews == EXPECTED


def test_a_dataframes_ids_are_text_whatever_their_type(read):
    frame = pd.DataFrame({"user": [42, "42", 7.0, None], "item": [1, 2, np.nan, 3], "rating": [1, 2, 3, 4]})
    save_frame(frame.set_index("user"), Path("frame"))
    found = read(Path("frame"), max_rejected=1)
    assert found.reviews == {("42", "1"): [1], ("42", "2"): [2]}
    assert found.rejects == [(3, "no item"), (4, "no user")]


def test_rejects_carry_the_line_in_the_file(read):
    found = read(
        'user,item,rating,note\na,1,4,"two\nlines"\n\nb,1,bad,\nc,1\n,1,3,\nd,1,5,\nd,1,4,x,y\nd,1,3,\n', max_rejected=1
    )
    assert found.rejects == [
        (5, "rating is not a number"),
        (6, "2 fields where the table has 4"),
        (7, "no user"),
        (9, "5 fields where the table has 4"),
    ]
    assert (found.reviews, found.duplicates) == ({("a", "1"): [4], ("d", "1"): [3]}, 1)


def test_the_latest_repeat_counts(read):
    assert read("user,item,rating,date\na,1,5,2024-03-01\na,1,2,2023-12-31\n").reviews == {("a", "1"): [5]}


def test_a_wide_sheet_has_blank_for_unrated(read):
    found = read('User,Up,"Jaws, The",Big\n1,4,,2\n2,,5,x\n3,1,3,\n')
    assert found.reviews == {
        ("1", "Up"): [4],
        ("1", "Big"): [2],
        ("2", "Jaws, The"): [5],
        ("3", "Up"): [1],
        ("3", "Jaws, The"): [3],
    }
    assert found.rejects == [(3, "Big: the rating is not a number")]


def test_beeradvocates_columns_need_no_flags(read):
    header = "brewery_id,brewery_name,review_time,review_overall,review_aroma,review_profilename,"
    header += "beer_name,beer_abv,beer_beerid"
    found = read(f"{header}\n1,B,100,4,3.5,ann,Ale,4.5,9\n2,C,200,2,5,ann,Stout,5,8\n")
    assert (found.aspects, found.reviews["ann", "9"]) == (["aroma"], [4, 3.5])
    assert found.described["name"] == {"8": "Stout", "9": "Ale"}


def test_flags_name_unusual_columns(read):
    text = "who,what,mark,zing\n" + "".join(f"a,{n},{1 + n % 5},{max(2, 1 + n % 5)}\n" for n in range(9))
    with pytest.raises(InputError, match="--user-col"):
        read(text)
    assert read(text, user_col="who", item_col="what", rating_col="mark").aspects == ["zing"]
    assert read(text, user_col="who", item_col="what", rating_col="mark", aspect_cols="").aspects == []
    with pytest.raises(InputError, match="Unknown column 'marc'. Nearest: 'mark'"):
        read(text, user_col="who", item_col="what", rating_col="marc")


def test_one_slip_does_not_stretch_the_scale(read):
    found = read("user,item,rating\n" + "".join(f"{n},1,{n % 5 + 1}\n" for n in range(400)) + "x,1,45\n")
    assert (found.scales, found.rejects) == ([{"low": 1, "high": 5}], [(402, "rating is outside the scale")])


def test_an_aspect_may_have_a_scale_of_its_own(read):
    found = read(
        "user,item,overall,aroma,taste\n"
        + "".join(f"{n},1,{n % 20 + 1},{n % 10 + 1},{n % 18 + 2}\n" for n in range(60))
    )
    assert [(scale["low"], scale["high"]) for scale in found.scales] == [(1, 20), (1, 10), (1, 20)]


def test_odd_characters_in_paths_and_headers_stay_text(read):
    Path("a=1").mkdir()
    path = write("a=1/r*[x]';--.csv", 'user,item,"x""); DROP"\nann,1,4\nann,2,2\n')
    assert read(path, rating_col='x"); DROP').reviews == {("ann", "1"): [4], ("ann", "2"): [2]}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"user,item,rating\n", "a header and no rows"),
        (b"user,item,rating\na,1,good\n", "no usable ratings: line 2, rating is not a number"),
        (b'user,item,rating\na,1,4\nb,"2,4\nc,3,4\n', "Line 3 .* quote that is not closed"),
        (b"user,movie_id,book_id,rating\na,1,2,4\n", "could be any of 'movie_id', 'book_id'"),
        (b"PAR1 and no more", "cut short"),
    ],
)
def test_an_unusable_file_gets_its_cause_named(read, content, message):
    Path("bad").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read(Path("bad"))


def test_a_truncated_archive_is_not_read_in_part(read):
    Path("r.csv.gz").write_bytes(gzip.compress((CLEAN * 500).encode())[:-12])
    with pytest.raises(InputError, match="cut short"):
        read(Path("r.csv.gz"))
