"""Folders and patterns as jobs write them, on the local disk and on a real S3 server."""

import gzip
import io
import uuid
from pathlib import Path

import pandas as pd
import pytest

from tasteflow import InputError, sql
from tasteflow.config.schema import ColumnConfig
from tasteflow.io.ingestion import ingest_into
from tasteflow.io.sources.fetching import fetch

HEADER = b"user,item,rating\n"
EMPTY_PARTS = {
    "no bytes": b"",
    "a line end": b"\n",
    "a header": HEADER,
    "gzip of nothing": gzip.compress(b""),
    "gzip of a header": gzip.compress(HEADER),
    "Parquet with no columns": pd.DataFrame().to_parquet(),
}


@pytest.fixture(params=["disk", "s3"])
def folder_of(request):
    """Makes a folder of the given files, and returns its location. A name that ends in a slash is a folder."""
    root = uuid.uuid4().hex

    def on_disk(files):
        for name, content in files.items():
            path = Path(root, name)
            path.mkdir(parents=True, exist_ok=True) if name.endswith("/") else path.write_bytes(content)
        return root

    def on_s3(files):
        for name, content in {"": b"", **files}.items():  # the first is the folder's own marker
            request.getfixturevalue("s3").put_object(Bucket="exports", Key=f"{root}/{name}", Body=io.BytesIO(content))
        return f"s3://exports/{root}"

    return on_disk if request.param == "disk" else on_s3


def count_ratings(location):
    (out := Path(uuid.uuid4().hex)).mkdir()
    with sql.connect(out) as database:
        facts = ingest_into(out, database, out, fetch(location, None, out), ColumnConfig())
    assert facts["rejected"] == 0
    return facts["ratings"]


def test_markers_and_empty_parts_are_passed_over(folder_of):
    filled = {"b.csv": HEADER + b"a,1,4\nb,1,2\n", "c.csv": HEADER + b"b,2,5\n"}
    empty = {f"{place} {name}.csv": content for place in "ad" for name, content in EMPTY_PARTS.items()}
    folder = folder_of({"day=1/": b"", "day=1/_SUCCESS": b"", "day=1_$folder$": b"", **filled, **empty})
    assert [count_ratings(folder + ending) for ending in ("", "/", "/*", "/*.csv", "/**/*")] == [3] * 5


@pytest.mark.parametrize("kind", EMPTY_PARTS)
def test_a_source_of_nothing_but_empty_parts_is_refused(folder_of, kind):
    folder = folder_of({"day=1/": b"", "a.csv": EMPTY_PARTS[kind], "b.csv": EMPTY_PARTS[kind]})
    with pytest.raises(InputError, match="is empty|has a header and no rows"):
        count_ratings(folder)


def test_a_folder_of_markers_has_no_files(folder_of):
    with pytest.raises(InputError, match="There are no files at"):
        count_ratings(folder_of({"day=1/": b""}))


def test_a_part_that_was_cut_off_is_not_taken_for_an_empty_one(folder_of):
    folder = folder_of({"day=1/": b"", "a.csv": HEADER + b"a,1,4\n", "b.parquet": b"PAR1"})
    with pytest.raises(InputError, match="b.parquet is cut short"):
        count_ratings(folder)


def test_a_new_empty_file_does_not_make_the_source_look_changed(folder_of):
    before = fetch(folder_of({"day=1/": b"", "a.csv": HEADER + b"a,1,4\n"}), None, Path())
    after = fetch(folder_of({"b.csv": b""}), None, Path())
    assert (after.digest, after.modified) == (before.digest, before.modified)
