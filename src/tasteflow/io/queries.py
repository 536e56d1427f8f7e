"""The tables that come with a query: pairs, lists of IDs, new ratings and preferences.

Unlike the ratings that are trained on, these are used whole or not at all: a bad row is an error.
"""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from duckdb import DuckDBPyConnection

from tasteflow import sql
from tasteflow.config.schema import ColumnConfig
from tasteflow.data.scale import Scale
from tasteflow.errors import InputError, advising, quoted, unknown
from tasteflow.io.columns import names
from tasteflow.io.columns.cells import id_expression
from tasteflow.io.columns.reviews import read_reviews
from tasteflow.io.columns.roles import Headers, like_trained
from tasteflow.io.columns.values import read_values
from tasteflow.io.feedback import require_no_verdicts
from tasteflow.io.formats.arrow import frame_as_arrow, load_arrow
from tasteflow.io.formats.loading import load_table
from tasteflow.io.formats.table import Purpose, Table, TableSource
from tasteflow.io.rejects import UNRATED, find_rejects
from tasteflow.kernels.arrays import Floats

Trained = Mapping[str, Any]
"""What ingesting a version's ratings reported."""


@contextmanager
def _opened(
    source: TableSource, purpose: Purpose = "ratings", *flags: str
) -> Iterator[tuple[DuckDBPyConnection, Table]]:
    with TemporaryDirectory() as scratch, sql.connect(Path(scratch)) as database, advising(*flags):
        if isinstance(source, str | os.PathLike):
            table = load_table(database, Path(source), Path(scratch), purpose)
        elif not hasattr(source, "columns"):
            raise InputError(f"A table is a file's path or a DataFrame, not a {type(source).__name__}.")
        else:
            table = load_arrow(database, frame_as_arrow(source), "source", "the DataFrame")
        for found in table.malformed:
            raise InputError(f"Line {found.line:,} of {table.label} has {found.reason}. Quote any name with a comma.")
        yield database, table


def _cells(database: DuckDBPyConnection, table: Table, headers: Sequence[str]) -> list[list[str]]:
    read = [id_expression(database, table.name, table.column(header), header) for header in headers]
    cells = ", ".join(f"coalesce({cell}, '') AS a{index}" for index, cell in enumerate(read))
    return [column.tolist() for column in database.sql(f"SELECT {cells} FROM source").fetchnumpy().values()]


def read_pairs(
    source: TableSource, trained: Trained, flags: Mapping[str, Any] | None = None
) -> tuple[list[str], list[str]]:
    """Every row's user and item, in order. `flags` are the `user_col` and `item_col` of a command that has those."""
    with _opened(source, "ratings", *(name.replace("_", "-") for name in flags or ())) as (database, table):
        given = {} if table.has_header else {"user_col": "1", "item_col": "2"}
        given |= {name: header for name, header in (flags or {}).items() if header}
        headers = Headers(table, like_trained(ColumnConfig.model_validate(given), table, trained))
        users, items = _cells(database, table, [headers.required("user"), headers.required("item")])
    return users, items


def read_ids(source: TableSource, role: names.Role, trained: Trained) -> list[str]:
    """A table's user or item column. A lone column needs no header."""
    with _opened(source, "list") as (database, table):
        headers = Headers(table, like_trained(ColumnConfig(), table, trained))
        header = headers.optional(role) or next((name for name in table.headers if name.lower() == "id"), None)
        if header is None and len(table.headers) > 1:
            raise InputError(f"Cannot tell which column of {table.label} holds the {role}s. Name it {role!r}.")
        [ids] = _cells(database, table, [header or table.headers[0]])
    # In a file, a first line that is no usual header is an ID like the rest.
    first = [table.headers[0]] * (not header and table.has_header and isinstance(source, str | os.PathLike))
    return [text for text in first + ids if text]


def read_preferences(source: TableSource, trained: Trained) -> dict[str, dict[str, str]]:
    """Each user's weights by aspect, as written. A blank is an aspect left unnamed, and a column of text a remark."""
    with _opened(source) as (database, table):
        user = Headers(table, like_trained(ColumnConfig(), table, trained)).required("user")
        known = {aspect: aspect for aspect in trained["aspects"]}
        known |= zip((trained["columns"] or {}).get("aspects", ()), trained["aspects"], strict=True)
        by_words = {tuple(names.words(header)): aspect for header, aspect in known.items()}
        aspects = {}
        for header in table.headers:
            words = tuple(word for word in names.words(header) if word != "weight")
            if header != user and words in by_words:
                aspects[header] = by_words[words]
            elif header != user and words and read_values(database, table.name, table.column(header)).numeric:
                raise unknown(f"aspect in {table.label}:", header, trained["aspects"])
        if not aspects:
            raise InputError(f"{table.label} has no column for an aspect. Those are {quoted(trained['aspects'])}.")
        [users] = _cells(database, table, [user])
        filled = (f"CASE WHEN NOT is_blank({cell}) THEN in_ascii({cell}) END" for cell in map(table.column, aspects))
        rows = database.sql(f"SELECT {', '.join(filled)} FROM {table.name}").fetchall()
    preferences: dict[str, dict[str, str]] = {}
    for name, cells in zip(users, rows, strict=True):
        weights = {aspect: cell.replace(",", ".") for aspect, cell in zip(aspects.values(), cells, strict=True) if cell}
        if preferences.setdefault(name, weights) != weights:
            raise InputError(f"{table.label} gives the user {name!r} two different sets of weights.")
    return preferences


def read_ratings(source: TableSource, trained: Trained) -> tuple[list[str], list[str], Floats]:
    """Users, items, and ratings in the version's columns, with NaN for one not given. Events have one of counts."""
    scales = [Scale(**each).widened() for each in trained["scales"]]
    scale = min(each.low for each in scales), max(each.high for each in scales)
    with _opened(source) as (database, table):
        reviews = read_reviews(database, table, ColumnConfig().model_copy(update={"scale": scale}), trained)
        counted = table.has_header and reviews.roles and reviews.roles.count  # plainly named as a count
        for reject in find_rejects(database, table):
            if reject.reason not in (UNRATED, "guest", "return"):
                raise InputError(f"Line {reject.line:,} of {table.label} cannot be used: {reject.reason}.")
        if reviews.feedback == "events":
            remedy = "This version learnt from events. Leave out the rows that are dislikes, and then that column."
            require_no_verdicts({"doubtful": [each for each in reviews.doubtful if each != counted]}, trained, remedy)
            totals = database.sql(sql.text("events.sql")).aggregate("user_id, item_id, least(sum(count), 1e9)")
            users, items, counts = totals.fetchnumpy().values()
            return list(users), list(items), np.asarray(counts, float)[:, None]
        found = database.execute(sql.text("dedupe.sql")).fetchnumpy()
    ratings = np.full((len(found["user_id"]), 1 + len(trained["aspects"])), np.nan)
    theirs = ["overall", *reviews.aspects]
    for column, name in enumerate(["overall", *trained["aspects"]]):
        if name in theirs:
            ratings[:, column] = np.ma.filled(found[f"rating_{theirs.index(name)}"], np.nan)
    return list(found["user_id"]), list(found["item_id"]), ratings
