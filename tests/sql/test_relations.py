"""Given these rows, expect those."""

import hashlib
from math import inf, nan

import pyarrow as pa
import pytest

from tasteflow import sql


@pytest.fixture
def database(tmp_path):
    with sql.connect(tmp_path) as connection:
        yield connection


@pytest.fixture
def given(database):
    def register(name, columns, *rows):
        database.register(name, pa.table(dict(zip(columns.split(), map(list, zip(*rows, strict=True)), strict=True))))

    return register


@pytest.fixture
def result(database):
    return lambda name, **parameters: database.execute(sql.text(name), parameters).fetchall()


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("as_text(' 007 ')", "007"),
        ("as_text('  ')", None),
        ("as_text('NA')", "NA"),
        ("as_rating(' 4.5')", 4.5),
        ("as_rating('0')", 0),
        ("as_rating('N/A')", None),
        ("isnan(as_rating('good'))", True),
        ("isnan(as_rating('inf'))", True),
        ("isnan(as_rating('4_5'))", True),
        ("within(5, 1, 5)", 5),
        ("within(6, 1, 5)", inf),
        ("as_time('1700000000')", 1_700_000_000),
        ("as_time('1700000000500')", 1_700_000_000.5),
        ("as_time('2023-11-14 23:13:20+01:00')", 1_700_000_000),
        ("as_time('')", None),
        ("isnan(as_time('soon'))", True),
    ],
)
def test_cells(database, expression, expected):
    assert database.sql(f"SELECT {expression}").fetchall() == [(expected,)]


def test_clean(database, given, result):
    given(
        "unmarked",
        "user_id item_id time rating_0 rating_1",
        ("u", "i", None, 4.0, None),
        (None, "i", 1.0, 4.0, 4.0),
        ("u", None, 1.0, 4.0, 4.0),
        ("u", "i", 1.0, 4.0, nan),
        ("u", "i", 1.0, inf, 4.0),
        ("u", "i", 1.0, None, 4.0),
        ("u", "i", nan, 4.0, 4.0),
        ("u", "i", 1.0, None, None),
    )
    database.execute("CREATE VIEW reviews AS SELECT *, false AS marked FROM unmarked")
    reasons = [row[-1] for row in result("clean.sql", columns=["overall", "aroma"], needs_overall=True)]
    assert reasons == [
        None,
        "no user",
        "no item",
        "aroma is not a number",
        "overall is outside the scale",
        "no overall rating",
        "the time cannot be read",
        "no overall rating",
    ]
    reasons = [row[-1] for row in result("clean.sql", columns=["", "aroma"], needs_overall=False)]
    assert (reasons[5], reasons[7]) == (None, "no rating")


def test_dedupe(given, result):
    given(
        "cleaned",
        "record cell user_id item_id time rating_0 reason",
        (0, 0, "u", "by time", 9.0, 1.0, None),
        (1, 0, "u", "by time", 5.0, 2.0, None),
        (2, 0, "u", "by time", None, 3.0, None),
        (3, 0, "u", "by place", 5.0, 1.0, None),
        (4, 0, "u", "by place", 5.0, 2.0, None),
        (5, 0, "u", "by place", 6.0, 3.0, "rejected"),
        (6, 0, "v", "by place", None, 4.0, None),
    )
    assert sorted(result("dedupe.sql")) == [
        ("u", "by place", 5, 2),
        ("u", "by time", 9, 1),
        ("v", "by place", None, 4),
    ]


def test_values(given, result):
    given("cells", "cell", ("4",), ("4,0",), ("2.5",), ("NA",), (None,))
    assert result("values.sql") == [(2.5, 1, "2.5", None, True), (4, 2, "4", None, False)]


def test_melt(given, result):
    given("sheet", "record key cells", (0, "ann", ["4", " ", "NA"]), (1, "bob", [None, "0", ""]))
    assert sorted(result("melt.sql")) == [(0, 1, "ann", "4", 4), (1, 2, "bob", "0", 0)]


def test_seen(given, result):
    rows = ("a", "1", "seen but not rated"), ("a", "1", "no overall rating"), ("a", "2", None), ("b", "2", "no item")
    given("cleaned", "user_id item_id reason", *rows)
    assert result("seen.sql") == [("a", "1")]


def test_descriptions(given, result):
    given(
        "described",
        "item_id a0 count",
        ("1", "Old", 3),
        ("1", "Usual", 2),
        ("1", "Usual ", 2),
        ("2", "B", 1),
        ("2", "A", 1),
        ("3", " ", 1),
    )
    assert result("descriptions.sql") == [("1", "a0", "Usual"), ("2", "a0", "A")]


def test_ids(given, result):
    given("mentions", "id", ("7",), ("é",), ("007",), ("7",), ("Z",), ("a",))
    rows = result("ids.sql")
    assert [row[:2] for row in rows] == [("007", 0), ("7", 1), ("Z", 2), ("a", 3), ("é", 4)]
    assert rows[1][2] == int(hashlib.md5(b"7").hexdigest()[:16], 16)


def test_test_users(given, result):
    given("known_users", "id dense", ("b", 0), ("d", 1))
    given("ratings", "user_id", ("d",), ("z",), ("a",), ("a",))
    assert sorted(result("test_users.sql")) == [("a", 2), ("b", 0), ("d", 1), ("z", 3)]


def test_reindex(given, result):
    given("users", "id dense", ("a", 0), ("b", 1))
    given("items", "id dense", ("x", 0), ("y", 1))
    given(
        "scaled",
        "user_id item_id time count rating_0 rating_1 rating_2",
        ("b", "new", 1.0, 0.0, 1.0, 1.0, 1.0),
        ("b", "x", 0.0, 1e300, 4.0, 4.0, 4.0),
        ("b", "x", 2.0, 0.0, 4.0, None, 2.0),
        ("a", "y", 3.0, 0.0, None, 2.0, 5.0),
        ("a", "x", 4.0, 0.0, None, None, 5.0),
    )
    assert result("reindex.sql") == [
        (0, 0, 4, 0, 5, 5, 5),
        (0, 1, 3, 0, 3.5, 2, 5),
        (1, 0, 2, 0, 4, 4, 2),
        (1, 0, 0, 1e9, 4, 4, 4),
        (1, 2, 1, 0, 1, 1, 1),
    ]


def test_split_by_last(given, result):
    rows = [(0, 1.0), (0, 3.0), (0, 2.0), (0, 3.0), (0, nan), (1, 5.0), (1, 5.0), (2, 1.0), (2, 2.0)]
    given("pairs", "position user time", *((place, *row) for place, row in enumerate(rows)))
    assert [side for (side,) in result("split_by_last.sql", holdout=1, validation=1)] == [0, 2, 1, 2, 0, 0, 0, 0, 2]
    assert [side for (side,) in result("split_by_last.sql", holdout=0, validation=1)] == [0, 1, 0, 1, 0, 0, 0, 0, 1]


def test_split(given, result):
    pairs = [(str(user), f"é{item}") for user in range(50) for item in range(40)]
    given("pairs", "position user_id item_id", *((place, *pair) for place, pair in enumerate(pairs)))

    def side(user, item):
        digest = hashlib.md5(f"tasteflow:{len(user)}:{user}:{item}".encode()).hexdigest()
        return 2 if int(digest[:8], 16) < 0.2 * 2**32 else int(int(digest[8:16], 16) < 0.1 * 2**32)

    sides = [row[0] for row in result("split.sql", holdout=0.2, validation=0.1)]
    assert sides == [side(*pair) for pair in pairs]
    assert 350 < sides.count(2) < 450


def test_split_by_time(given, result):
    given("pairs", "position time", *enumerate([9, 1, 3, 3, 7, 8.5, float("nan")]))
    sides = result("split_by_time.sql", holdout_after=7, validation_after=3)
    assert [row[0] for row in sides] == [2, 0, 0, 0, 1, 2, 0]


def test_constancy(given, result):
    given("keyed", "key value", ("1", "x"), ("1", "x"), ("1", None), ("2", "y"), ("2", "z"), ("3", "w"))
    assert result("constancy.sql", every=1) == [(0.5, 2)]


def test_freshness(given, result):
    rows = (5.0, 1.0, None, None), (7.0, 1.0, 2.0, None), (9e9, 1.0, None, None), (8.0, 1.0, 2.0, "rejected")
    given("cleaned", "time rating_0 rating_1 reason", *rows)
    assert result("freshness.sql", now=10) == [(7, 1, 1 / 3)]


def test_weigh(given, result):
    given("reviews", "ratings", ([4.0, 2.0, 5.0],), ([1.0, 1.0, 1.0],))
    assert result("weigh.sql", mix=[0.5, 0.375, 0.125]) == [(3.375,), (1,)]
