"""Each message about input is followed, and ends in the right reading."""

import ast
import io
import re
import shlex
from pathlib import Path

import pandas as pd
import pytest

import tasteflow
from tests.support import write

RATINGS = "user,item,rating\na,x,4\na,y,2\nb,x,5\n"


def long(ratings):
    return "user,item,rating\n" + "".join(f"{row % 7},{row},{rating}\n" for row, rating in enumerate(ratings))


def two_sheets():
    with pd.ExcelWriter(saved := io.BytesIO()) as writer:
        for name, rows in (("old", 2), ("new", 3)):
            pd.read_csv(io.StringIO(RATINGS))[:rows].to_excel(writer, sheet_name=name, index=False)
    return saved.getvalue()


MANY = (
    "user,item,rating,"
    + ",".join(f"rating {n}" for n in range(40))
    + "".join(f"\na,{n}" + f",{n}" * 41 for n in (1, 2))
)
# What the message says, a file, the flags that follow its advice, and some facts of the right reading.
CASES = [
    ("Cannot tell which column", "who,item,rating\na,x,4\nb,x,2\n", "--user-col who", {"users": 2}),
    ("could be any of", "user,movie_id,book_id,rating\na,1,2,4\na,1,3,2\n", "--item-col book_id", {"items": 2}),
    (
        "has no header",
        "1,2,4,3,5\n1,3,2,3,2\n",
        "--user-col 1 --item-col 2 --rating-col 3 --aspect-cols 4,5",
        {"ratings": 2},
    ),
    ("is laid out", "who,what,mark\na,1,4\na,2,2\n", "--user-col who --item-col what --rating-col mark", {"items": 2}),
    ("is laid out", "class,A,B\nx,1,4\nx,2,2\n", "--layout wide --user-col '#' --ignore-cols class", {"ratings": 4}),
    ("is laid out", "name,A,B\nx,1,4\ny,3,3\nx,2,\n", "--layout wide --user-col name", {"users": 2, "duplicates": 1}),
    ("aspects; the limit", MANY, "--aspect-cols 'rating 1,rating 2'", {"aspects": ["1", "2"]}),
    (
        "read two ways",
        "user,item,rating,date\na,x,4,01/02/2024\nb,x,2,01/02/2024\n",
        "--date-order dmy",
        {"newest": 1706745600},
    ),
    (
        "several zones",
        "user,item,rating,date\na,x,4,2024-07-01 01:00 BST\nb,x,2,\n",
        "--time-zone Europe/London",
        {"newest": 1719792000},
    ),
    ("of the values in", long([1, 2, 3, 4, 5, -1] * 9), "--missing=-1", {"ratings": 45}),
    ("of the values in", long([1, 2, 3, 4, 5, -1] * 9), "--scale=-1,5", {"ratings": 54}),
    ("cannot be used", long([1, 2, "", 4] * 3), "--missing ''", {"ratings": 9, "unrated": 3}),
    ("cannot be used", long([1, 2, "No vote", 4] * 3), "--missing 'No vote'", {"ratings": 9, "unrated": 3}),
    ("cannot be used", "u,A,B\nx,1,nie\ny,nie,2\nz,3,4\n", "--missing nie", {"ratings": 4, "rejected": 0}),
    ("has tables on the sheets", two_sheets(), "--sheet new", {"ratings": 3}),
    ("are events", "user,item,note\na,x,4\nb,x,2\n", "--rating-col note", {"feedback": "ratings"}),
    (
        "are events",
        "customer_id,product_id,quantity,value\nc,p,1,19.99\nc,q,-1,5\n",
        "--feedback events",
        {"returns": 1},
    ),
]


@pytest.mark.parametrize(("phrase", "content", "flags", "facts"), CASES, ids=[case[2] for case in CASES])
def test_a_flag_that_is_advised_works(cli, phrase, content, flags, facts):
    Path("data").write_bytes(content.encode() if isinstance(content, str) else content)
    refusal = cli("init", "data")
    assert (refusal.status, refusal.err.count("\n")) == (2, 1)
    assert phrase in refusal.err
    assert all(flag in refusal.err for flag in re.findall(r"--[a-z-]+", flags))
    for command in ("init", "data", *shlex.split(flags)), ("train", "--models", "popular"):
        data = cli(*command, "--json").json["data"]
        assert {name: data[name] for name in facts} == facts


def test_every_message_that_advises_a_flag_has_a_case():
    for file in Path(tasteflow.__file__).with_name("io").rglob("*.py"):
        source = file.read_text()
        for function in (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.FunctionDef)):
            if "UnclearInput(" in (text := ast.get_source_segment(source, function)):
                assert any(phrase in text for phrase, *_ in CASES), f"{file.name}: {function.name}"


@pytest.mark.parametrize(
    ("flag", "content", "remedy"),
    [
        ("--items", "ref,name\nx,X\n", "--items-key-col ref"),
        ("--items", "item,film_name,movie_title\nx,X,Y\n", "--items-name-col movie_title"),
        ("--events", "who,item\nc,x\n", "--events-user-col who"),
        ("--events", "user,thing\nc,x\n", "--events-item-col thing"),
        ("--events", "user,item,date\nc,x,01/02/2024\n", "--date-order dmy"),
    ],
)
def test_another_file_is_read_by_init_and_advises_its_own_flags(cli, flag, content, remedy):
    given = "init", write("ratings.csv", RATINGS), flag
    assert cli(*given, "nothere.csv").status == 2
    refusal = cli(*given, write("other.csv", content))
    assert re.findall(r"--[a-z-]+", refusal.err) == remedy.split()[:1]
    assert cli(*given, "other.csv", *remedy.split()).status == cli("train", "--models", "popular").status == 0


@pytest.mark.parametrize(
    ("content", "advice", "mended"),
    [
        ("who,item,rating\nb,y,4\n", "the header 'user'", "user,item,rating\nb,y,4\n"),
        (
            "user,item,rating,date\nb,y,4,01/02/2024\n",
            "like 2024-01-31 18:00 +01:00",
            "user,item,rating,date\nb,y,4,2024-02-01 18:00 +01:00\n",
        ),
        ("b,y,4,1,1\nb,y,4,1,1\n", "Give it a header", "user,item,rating,p,q\nb,y,4,1,1\n"),
    ],
)
def test_a_query_or_a_test_file_advises_no_flag_that_it_lacks(cli, content, advice, mended):
    training = "train", write("ratings.csv", RATINGS + "c,z,1\n"), "--models", "popular"
    assert cli(*training).status == 0
    refusal = cli("recommend", "--ratings", write("new.csv", content))
    assert (advice in refusal.err, "--" in refusal.err) == (True, False)
    assert "-col" not in cli(*training, "--test", "new.csv").err
    listed = cli("recommend", "--ratings", write("new.csv", mended), "--json").json["items"]
    assert [row["item"] for row in listed] == ["z"]


def test_the_flags_that_swap_user_and_item_do(cli):
    said = cli("init", write("data", "1,7,4\n2,7,2\n3,7,5\n"), "--config", "first.toml").out
    data = cli("init", "data", *re.search(r"To swap them, give (.*)\.", said)[1].split(), "--json").json["data"]
    assert (data["users"], data["items"], data["feedback"]) == (1, 3, "ratings")
