"""Reading events, and telling them from ratings."""

import pytest

from tasteflow import InputError

PAIRS = [(f"u{user}", f"i{item}") for user in range(6) for item in range(5)]


def table(header, *columns):
    rows = (",".join([*pair, *(str(each(at)) for each in columns)]) for at, pair in enumerate(PAIRS))
    return "\n".join([header, *rows]) + "\n"


@pytest.mark.parametrize(
    "text",
    [
        table("user,item"),
        table("customer_id,product_id,purchased_at", lambda at: f"2024-01-{at + 1:02}"),
        table("user,item,rating", lambda at: 1),
        table("user,item,order_id,kind", lambda at: at // 2, lambda at: "purchase"),
        table("user,item,price,country", lambda at: 3 + at % 5, lambda at: "AB"[at // 15]),
        table("user,item,session", lambda at: f"s-{at}"),
    ],
)
def test_these_are_plainly_events(read, text):
    found = read(text)
    assert (found.feedback, found.doubtful, found.reviews) == ("events", [], {pair: [1] for pair in PAIRS})


@pytest.mark.parametrize(
    ("header", "value"),
    [
        ("thumbs", lambda at: ["up", "down"][at % 5 == 0]),  # the same for each item, but plainly a verdict
        ("x", lambda at: ["👍", "👎"][at // 15]),
        ("mood", lambda at: ["fine", "meh"][at == 7]),
        ("flag", lambda at: ["x", ""][at % 7 == 0]),
        ("bewertung", lambda at: at % 4),
        ("plays", lambda at: at),
        ("rating", lambda at: ["1", ""][at % 7 == 0]),
    ],
)
def test_a_column_that_may_be_a_verdict_is_doubted(read, header, value):
    assert read(table(f"user,item,{header}", value)).doubtful == [header]


def test_guests_and_returns_are_counted_and_fail_nothing(read):
    rows = ["7.0,a,2", "7.0,a,3", "8.0,b,0.5", ",a,1", "NA,a,-1", ",b,", "7.0,b,-2", "8.0,a,0", "8.0,c,many"]
    found = read("\n".join(["user,item,n", *rows, ""]), count_col="n")
    assert (found.events, found.guests, found.returns, found.duplicates) == (3, 3, 2, 1)
    assert found.rejects == [(10, "n is not a number")]
    assert set(found.reviews) == {("7", "a"), ("8", "b")}
    with pytest.raises(InputError, match="1 rows have no user, and 1 are returns"):
        read("user,item,qty\n,a,1\nu,a,-1\n")


def test_a_quantity_is_the_count_unless_that_is_switched_off(read):
    text = "user,item,Quantity\nu,a,-1\nu,b,4\n"
    assert read(text, feedback="events").reviews == {("u", "b"): [4]}
    assert read(text, feedback="events", count_col="").reviews == {("u", "a"): [1], ("u", "b"): [1]}


@pytest.mark.parametrize(
    ("text", "settings", "expected"),
    [
        ("1,10\n2,11\n", {}, {("1", "10"): [1], ("2", "11"): [1]}),
        ("1,10,1700000000\n2,11,1700000001\n", {}, {("1", "10"): [1], ("2", "11"): [1]}),
        ("1,10,2024-01-02\n2,11,2024-01-03\n", {}, {("1", "10"): [1], ("2", "11"): [1]}),
        ("1,10,300\n2,11,2\n", {"feedback": "events"}, {("1", "10"): [300], ("2", "11"): [2]}),
        ("user,a,b\nu,1,\nv,,1\n", {}, {("u", "a"): [1], ("v", "b"): [1]}),
        ("user,a,b\nu,3,0\nv,0,1\n", {"feedback": "events"}, {("u", "a"): [3], ("v", "b"): [1]}),
    ],
)
def test_events_with_no_header_or_in_a_sheet(read, text, settings, expected):
    found = read(text, **settings)
    assert (found.feedback, found.reviews) == ("events", expected)


def test_ratings_that_are_asked_for_stay_ratings(read):
    assert read(table("user,item,rating", lambda at: 5), feedback="ratings").feedback == "ratings"
    with pytest.raises(InputError, match="--rating-col.*--feedback events"):
        read(table("user,item"), feedback="ratings")
