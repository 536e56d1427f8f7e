"""A file as people really save it reads as the clean one does."""

import csv
import gzip
import io
import json
import unicodedata
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xlwt
from hypothesis import given
from hypothesis import strategies as st

from tasteflow import InputError, Recommender
from tasteflow.io.formats import limits
from tests.support import checksums, write


def clean(rows):
    random = np.random.default_rng(0)
    pairs = random.choice(30 * 12, rows, replace=False)
    return pd.DataFrame(
        {
            "user": pairs // 12 + 1500,
            "item": pairs % 12,
            "item name": [f'Bière "{item}", Über €' for item in pairs % 12],
            "rating": random.integers(2, 11, rows) / 2,
            "aroma": random.integers(2, 11, rows) / 2,
            "time": 1_700_000_040 + 86_400 * np.arange(rows),
        }
    )


def text(frame, **options):
    return frame.to_csv(**{"index": False} | options)


def dated(frame, spelling):
    return text(frame.assign(time=pd.to_datetime(frame["time"], unit="s").dt.strftime(spelling)))


def full_width(number):
    return "".join(chr(ord(each) + 0xFEE0) for each in str(number))


def zipped(**members):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return packed.getvalue()


def xlsx(frame):
    with pd.ExcelWriter(saved := io.BytesIO()) as writer:
        pd.DataFrame({"About": ["Exported nightly"], "By": ["the shop"]}).to_excel(writer, sheet_name="Notes")
        frame.assign(time=pd.to_datetime(frame["time"], unit="s")).to_excel(writer, index=False, startrow=2, startcol=1)
    return saved.getvalue()


def xls(frame):
    sheet = (book := xlwt.Workbook()).add_sheet("Ratings")
    for row, cells in enumerate([list(frame), *frame.astype(object).to_numpy().tolist()]):
        for column, cell in enumerate(cells):
            sheet.write(row, column, cell)
    book.save(saved := io.BytesIO())
    return saved.getvalue()


def with_blank_rows(frame):
    lines = text(frame).splitlines()
    return "\n".join(["", *lines[:-3], ",,,,,", "   ", "", *lines[-3:], ",,,,,", ""])


FORMS = {
    "semicolons and decimal commas": lambda f: text(f, sep=";", decimal=","),
    "quoted decimal commas": lambda f: text(f, decimal=","),
    "tabs": lambda f: text(f, sep="\t"),
    "pipes": lambda f: text(f, sep="|"),
    "spaces": lambda f: text(f.rename(columns={"item name": "item_name"}), sep=" "),
    "double colons": lambda f: "\n".join("::".join(map(str, row)) for row in [list(f), *f.itertuples(index=False)]),
    "space after commas": lambda f: text(f, sep="\t", quoting=csv.QUOTE_ALL).replace("\t", ", "),
    "backslash before quotes": lambda f: text(f).replace('""', '\\"'),
    "gzip": lambda f: gzip.compress(text(f).encode()),
    "zip": lambda f: zipped(**{"export/r.csv": text(f), "__MACOSX/._r.csv": "x", "README.txt": "x"}),
    "parquet": lambda f: f.assign(time=pd.to_datetime(f["time"], unit="s", utc=True)).to_parquet(),
    "json lines": lambda f: f.to_json(orient="records", lines=True),
    "json array": lambda f: f.to_json(orient="records"),
    "json array, indented in an object": lambda f: '{\n "reviews": ' + f.to_json(orient="records", indent=1) + "}",
    "a row of units": lambda f: text(f).replace("\n", "\nid,id,,(1-5),stars,s\n", 1),
    "full-width digits": lambda f: text(f.assign(**{name: f[name].map(full_width) for name in ("rating", "time")})),
    "decomposed accents": lambda f: unicodedata.normalize("NFD", text(f)),
    "offsets": lambda f: dated(f.assign(time=f["time"] + 7_200), "%Y-%m-%d %H:%M:%S +0200"),
    "negative offsets": lambda f: dated(f.assign(time=f["time"] - 12_600), "%a, %d %b %Y %H:%M:%S -03:30"),
    "fractions of a second": lambda f: dated(f, "%Y-%m-%d %H:%M:%S.000 +00:00"),
    "a spaced Z": lambda f: dated(f, "%Y-%m-%d %H:%M:%S.000 Z"),
    "iso with pm": lambda f: dated(f, "%Y-%m-%d %-I:%M:%S\u202f%p"),
    "javascript": lambda f: dated(f.assign(time=f["time"] + 3_600), "%a %b %d %Y %H:%M:%S GMT+0100 (Central Time)"),
    "twitter": lambda f: dated(f, "%a %b %d %H:%M:%S +0000 %Y"),
    "in words": lambda f: dated(f, "%A, %B %-dth, %Y at %-I:%M %p UTC"),
    "xlsx": xlsx,
    "xls": xls,
    "bom": lambda f: text(f).encode("utf-8-sig"),
    "utf-16": lambda f: text(f, sep="\t").encode("utf-16"),
    "utf-16 big-endian": lambda f: ("\ufeff" + text(f)).encode("utf-16-be"),
    "windows-1252": lambda f: text(f).encode("cp1252"),
    "crlf": lambda f: text(f, lineterminator="\r\n"),
    "cr": lambda f: text(f, lineterminator="\r"),
    "mixed line ends": lambda f: text(f).replace("\n", "\r\n", 5),
    "no last line end": lambda f: text(f).rstrip(),
    "title": lambda f: "Ratings export, all shops\nMade:,2024-05-01,,,,\n\n" + text(f),
    "sep= line": lambda f: "sep=;\n" + text(f, sep=";"),
    "blank rows": with_blank_rows,
    "footer": lambda f: text(f) + f"\nTotal,,,3.1,3.2,\n({len(f)} rows)",
    "two files joined": lambda f: text(f[:-4]) + text(f[-4:]),
    "row numbers": lambda f: text(f, index=True),
    "row numbers as R writes them": lambda f: text(f, index=True, index_label=False),
    "trailing delimiters": lambda f: text(f).replace("\n", ",\n"),
    "case and spacing": lambda f: text(
        f, header=[" User ID ", "ITEM_ID", "Item  Name", "Rating", " AROMA", "TimeStamp"]
    ),
    "line breaks in a field": lambda f: text(f.assign(comment=[f"good\n\n{n}, really" for n in range(len(f))])),
    "ids like 1577.0": lambda f: text(f.astype({"user": float, "item": float})),
    "milliseconds": lambda f: text(f.assign(time=f["time"] * 1000)),
    "iso dates": lambda f: dated(f, "%Y-%m-%dT%H:%M:%SZ"),
    "us dates": lambda f: dated(f, "%m/%d/%Y %I:%M %p"),
    "day-first dates": lambda f: dated(f, "%d/%m/%y %H:%M"),
    "dotted dates": lambda f: dated(f, "%d.%m.%Y %H:%M:%S"),
    "month names": lambda f: dated(f, "%b %d, %Y %H:%M"),
}


def saved(content):
    Path("export").write_bytes(content.encode() if isinstance(content, str) else content)
    return Path("export")


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("rows", [12, 200])  # only the longer can take the fast path
def test_a_form_reads_as_the_clean_file(read, form, rows):
    frame = clean(rows)
    found = read(saved(FORMS[form](frame)))
    pairs = [(str(user), str(item)) for user, item in zip(frame["user"], frame["item"], strict=True)]
    assert found.reviews == dict(zip(pairs, frame[["rating", "aroma"]].to_numpy().tolist(), strict=True))
    assert found.times == dict(zip(pairs, frame["time"], strict=True))
    assert (found.rows, found.aspects) == (rows, ["aroma"])
    assert found.described["name"] == dict(zip(frame["item"].astype(str), frame["item name"], strict=True))


def test_the_same_ratings_make_the_same_model(train):
    frame = clean(200)
    version = train(frame, models="mf")["version"]
    for form in ("xlsx", "semicolons and decimal commas"):
        assert train(saved(FORMS[form](frame)), form, models="mf")["version"] == version
        assert checksums(form, "fit:mf:served") == checksums(".tasteflow", "fit:mf:served")


@pytest.mark.parametrize("delimiter", [",", ";", "\t", "|", " ", "::"])
@pytest.mark.parametrize("columns", [["user", "item", "rating"], ["user", "item", "rating", "time"]])
def test_no_header(read, delimiter, columns):
    frame = clean(100)[columns]
    assert read(text(frame, header=False).replace(",", delimiter)).reviews == read(text(frame)).reviews


IDS = st.text(st.sampled_from("ab07 ,;|\t\"'#é-_"), min_size=1, max_size=6).map(str.strip).filter(bool)


@given(
    st.dictionaries(st.tuples(IDS, IDS), st.integers(2, 10), min_size=2, max_size=90).filter(
        lambda ratings: len(set(ratings.values())) > 1
    ),
    st.sampled_from(",;\t|"),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from(".,"),
    st.permutations(range(3)),
)
def test_random_tables_in_random_dialects(read, ratings, delimiter, line_end, encoding, quoting, decimal, order):
    rows = [
        ("user", "item", "rating"),
        *((*pair, str(half / 2).replace(".", decimal)) for pair, half in ratings.items()),
    ]
    writer = csv.writer(written := io.StringIO(), delimiter=delimiter, lineterminator=line_end, quoting=quoting)
    writer.writerows([row[column] for column in order] for row in rows)
    found = read(write("random.csv", written.getvalue(), encoding), scale=(1, 5))
    assert found.reviews == {pair: [half / 2] for pair, half in ratings.items()}


@pytest.mark.parametrize("as_json", [False, True])
def test_odd_ids_survive_however_late_they_come(read, as_json):
    odd = ["NA", "null", "007", "7", "12345678901234567891", "12345678901234567892", "café"]
    rows = [
        ("#1", 1, 3),
        *((100 + row // 50, row % 50, 1 + row % 5) for row in range(100_000)),
        *((user, user, 4) for user in odd),
    ]
    if as_json:
        content = "".join(
            json.dumps({"user": user, "item": item, "rating": rating}) + "\n" for user, item, rating in rows
        )
        content = content.replace('"12345678901234567891"', "12345678901234567891")
    else:
        content = "user,item,rating\n" + "".join(f"{user},{item},{rating}\n" for user, item, rating in rows)
    found = read(saved(content))
    assert {("#1", "1"), *((user, user) for user in odd)} <= found.reviews.keys()
    assert found.ratings == len(rows)


def test_lines_are_right_on_the_fast_path_too(read):
    lines = text(clean(200).assign(note="x")).splitlines()
    lines[70], lines[80], lines[150] = lines[70][:-1] + '"a\nb"', lines[80] + "\n", "9,9,Name,bad,1,1700000000,x"
    assert read("\n".join(lines) + "\n").rejects == [(153, "rating is not a number")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lambda: b"\n \n", "is empty"),
        (lambda: b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "not a table"),
        (lambda: text(clean(100))[:-30], "cut short"),
        (lambda: xlsx(clean(50))[:-200], "cut short"),
        (lambda: FORMS["json lines"](clean(9))[:-20], "cut short"),
        (lambda: json.dumps({"user": 1}, indent=1), "JSON Lines"),
        (lambda: FORMS["json array"](clean(9))[:-20], "cut short"),
        (lambda: "user,item,rating\nJosé,Bière,4\n".encode() + b"x,caf\xe9,3\n", "mixes text encodings"),
        (lambda: zipped(**{"a.csv": "x", "b.csv": "y"}), "holds 2 files"),
        (lambda: "user,item,rating,date\na,1,4,01/02/2024\na,1,3,02/01/2024\n", "'01/02/2024' .* --date-order"),
        (lambda: "user,item,rating\n1.23457E+19,1,4\n", "rounded by a spreadsheet"),
        (lambda: "1,2,4,3,5\n1,3,4,3,2\n", "no header.* --user-col 1"),
        (lambda: text(clean(100)) + "a,1,x,bad,1,1\n" * 8, r"7.4% of the rows .* line 102, rating is not a number"),
        (lambda: "user,item,rating\n" + "x" * (limits.LINE_LENGTH + 1), "Line 2 .* over the limit"),
        (lambda: "user," + ",".join(map(str, range(limits.COLUMNS))) + "\na,1\n", "over 50,000 columns"),
        (lambda: text(clean(9).assign(**{f"part {n}": clean(9)["rating"] for n in range(40)})), "41 aspects"),
    ],
)
def test_what_cannot_be_read_safely_gets_one_line(read, content, message):
    with pytest.raises(InputError, match=message) as refusal:
        read(saved(content()))
    assert "\n" not in str(refusal.value)


def test_what_unpacks_too_large_is_refused(read, monkeypatch):
    monkeypatch.setattr(limits, "WORKBOOK_BYTES", 1_000)
    for content, message in ((xlsx(clean(50)), "limit for a workbook"), (gzip.compress(b"a" * 10**6), "200 times")):
        with pytest.raises(InputError, match=message):
            read(saved(content))


def test_a_wrong_file_leaves_no_store(train):
    with pytest.raises(InputError, match="no rows"):
        train(saved("user,item,rating\n"))
    assert not Path(".tasteflow").exists()


MOVIELENS = {
    "latest": {
        "ratings.csv": "userId,movieId,rating,timestamp\n{},{},{},9\n",
        "movies.csv": "movieId,title,genres\n2,Amélie,Comedy\n",
    },
    "1m": {"ratings.dat": "{}::{}::{}::978300760\n", "movies.dat": "1::A: B::War\n2::Amélie::Comedy|Romance\n"},
    "100k": {"u.data": "{}\t{}\t{}\t881250949\n", "u.item": "2|Amélie|01-Jan-2001||url|0|0|0|0|0|1" + "|0" * 13 + "\n"},
}


@pytest.mark.parametrize(("layout", "how"), [("latest", "zip"), ("1m", "folder"), ("100k", "file")])
def test_movielens_as_downloaded(train, layout, how):
    (ratings, row), (titles, movies) = MOVIELENS[layout].items()
    members = {
        f"ml/{ratings}": (row.format(1, 1, 5) + row.format(2, 2, 3)).encode(),
        f"ml/{titles}": movies.encode("latin-1"),
    }
    Path("ml.zip").write_bytes(zipped(**members, **{"ml/README": "x", "ml/tags.csv": "y"}))
    zipfile.ZipFile("ml.zip").extractall()
    train({"zip": "ml.zip", "folder": "ml", "file": f"ml/{ratings}"}[how], models="popular")
    assert Recommender.open().recommend(1, where="genres=Comedy")["name"].tolist() == ["Amélie"]
