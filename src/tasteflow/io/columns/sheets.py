"""Wide sheets: a row for each user and a column for each item, or the other way round."""

from collections.abc import Iterable

from duckdb import DuckDBPyConnection

from tasteflow import sql
from tasteflow.config.schema import ColumnConfig
from tasteflow.errors import InputError, UnclearInput, quoted
from tasteflow.io.columns import names
from tasteflow.io.columns.cells import holds_times, id_expression
from tasteflow.io.columns.roles import ROW_NUMBER, Headers, counts_rows
from tasteflow.io.columns.values import read_values
from tasteflow.io.formats.table import Table
from tasteflow.text import as_id


def looks_wide(table: Table, given: ColumnConfig) -> bool:
    """No column is named for the rating, nor one each for users and items."""
    if given.layout or given.user_col == ROW_NUMBER:
        return given.layout != "long"
    headers = Headers(table, given)
    user, item, rating = (headers.could_be(role) for role in ("user", "item", "rating"))
    has_aspects = any(map(names.sounds_like_aspect, table.headers[1:6]))
    if given.aspect_cols or given.count_col or rating or (user and item) or (has_aspects and not user):
        return False
    return len(table.headers) >= (3 if table.has_header else 8)


def melt(database: DuckDBPyConnection, table: Table, given: ColumnConfig) -> list[str]:
    """Makes the table `melted` of the filled cells: record, cell, user_id, item_id and rating. Returns notes."""
    key, by_item = _key_column(database, table, given)
    ids = "(rowid + 1)::VARCHAR" if key is None else table.cell(key)
    labels = dict(database.sql(f"SELECT rowid, as_text({ids}) FROM {table.name}").fetchall())
    summaries = {record: label for record, label in labels.items() if label and names.is_summary(label)}
    people = [label for record, label in labels.items() if label and record not in summaries]
    if len(set(people)) < len(people) and not (given.layout and (given.user_col or given.item_col)):
        if given.feedback == "events" and not given.layout:
            raise Headers(table, given).missing("user" if by_item else "item")
        raise _not_a_sheet(table, f"its column {table.headers[key or 0]!r} repeats, so it holds no IDs")
    rows = (
        f"(SELECT rowid AS record, * FROM {table.name} WHERE rowid NOT IN (SELECT unnest({list(summaries)}::BIGINT[])))"
    )
    ids = "(record + 1)::VARCHAR" if key is None else id_expression(database, rows, ids, "the first column")
    database.execute(f"CREATE OR REPLACE VIEW sheet AS SELECT record, {ids} AS key, {table.row} AS cells FROM {rows}")
    sql.create(database, "filled", "melt.sql")

    ignored = {Headers(table, given).find(header) for header in given.ignore_cols}
    wordy = "GROUP BY cell HAVING count(DISTINCT rating) FILTER (isnan(number)) > count(*) FILTER (NOT isnan(number))"
    skipped = {cell - 1 for (cell,) in database.sql(f"SELECT cell FROM filled {wordy}").fetchall()}
    skipped |= {index for index, header in enumerate(table.headers) if header in ignored or names.is_no_item(header)}
    skipped |= set() if key is None else {key, 0} if key == 1 else {key}
    _drop(database, "cell - 1", skipped)

    strays = [] if given.feedback == "events" else database.execute(sql.text("strays.sql")).fetchall()
    odd = {cell - 1 for _, cell in strays if cell}
    summaries |= {record: labels[record] or "" for record in sorted(record for record, cell in strays if not cell)}
    _drop(database, "cell - 1", odd)
    _drop(database, "record", summaries)
    [(usual, n_columns)] = (
        database.table("filled").aggregate("median(nullif(number, 'nan')), count(DISTINCT cell)").fetchall()
    )
    if not given.layout and given.feedback != "events" and n_columns and (len(odd) >= n_columns or (usual or 0) > 100):
        raise _not_a_sheet(table, f"it has no {'user' if by_item else 'rating'} column, and its numbers share no scale")

    skipped |= odd
    items = [index for index in range(len(table.headers)) if index not in skipped]
    if len(items) < 2 and not given.layout:
        raise Headers(table, given).missing("user" if by_item else "item")
    headers = names.without_decimals([as_id(table.headers[index]) for index in items])
    if len(set(headers)) < len(headers):
        twice = next(header for header in headers if headers.count(header) > 1)
        raise InputError(f"{table.label} has two columns named {twice!r}. Rename one.")
    user, item = ("header", "key") if by_item else ("key", "header")
    database.execute(
        f"CREATE OR REPLACE TABLE melted AS SELECT record, cell, {user} AS user_id, {item} AS item_id, rating "
        "FROM filled JOIN (SELECT unnest($cells) AS cell, unnest($headers) AS header) USING (cell)",
        {"cells": [index + 1 for index in items], "headers": headers},
    )
    known_by = "its number" if key is None else repr(table.headers[key]) if table.headers[key] else f"column {key + 1}"
    notes = [f"Read as a sheet with a row for each {'item' if by_item else 'user'}, known by {known_by}."]
    if dropped := [table.headers[index] for index in sorted(skipped - {key}) if table.headers[index]]:
        notes.append(f"Skipped the columns {quoted(dropped, 100)}, which hold no ratings.")
    if summaries:
        notes.append(f"Skipped the summary rows {quoted(summaries.values())}.")
    return notes


def _drop(database: DuckDBPyConnection, line: str, places: Iterable[int]) -> None:
    database.execute(f"DELETE FROM filled WHERE {line} IN (SELECT unnest($places::BIGINT[]))", {"places": [*places]})


def _not_a_sheet(table: Table, why: str) -> InputError:
    return UnclearInput(
        f"Cannot tell how {table.label} is laid out: {why}.",
        "For a row for each review, give --user-col, --item-col and --rating-col. For a row for each user, give "
        f"--layout wide, --user-col ('{ROW_NUMBER}' numbers the rows) and --ignore-cols.",
        "Give it the columns user, item and rating.",
    )


def _key_column(database: DuckDBPyConnection, table: Table, given: ColumnConfig) -> tuple[int | None, bool]:
    if given.user_col == ROW_NUMBER:
        return None, False
    headers = Headers(table, given)
    for role in ("user", "item"):
        if header := headers.optional(role):
            return table.headers.index(header), role == "item"
    if holds_times(database, table.name, table.cell(0), numbers=False):  # the answers to a form
        second = read_values(database, table.name, table.cell(1))
        return (1 if second.unreadable > second.total else None), False
    numbered = (
        names.is_no_item(table.headers[0]) and names.is_no_item(table.headers[1]) and counts_rows(database, table)
    )
    return int(numbered), False
