"""A table of ratings, long or wide, as the table `cleaned`: a row for each review, with any reason to reject it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from duckdb import DuckDBPyConnection

from tasteflow import sql
from tasteflow.config.schema import ColumnConfig
from tasteflow.data.feedback import Feedback
from tasteflow.data.scale import HIGHEST, LOWEST, Scale
from tasteflow.errors import unknown
from tasteflow.io.columns import names, sheets
from tasteflow.io.columns.cells import id_expression, time_expression
from tasteflow.io.columns.roles import Headers, Roles, find_roles, like_trained
from tasteflow.io.columns.scales import Reading, read_scales
from tasteflow.io.columns.values import Values, read_values
from tasteflow.io.columns.verdicts import doubtful_columns
from tasteflow.io.formats.table import Table

_MOST_DOUBTED = 100


@dataclass(frozen=True)
class Reviews:
    """What was understood. `cleaned` has record, cell, user_id, item_id, time, rating_0, rating_1... and reason.

    Events have a count in place of the ratings.
    """

    roles: Roles | None
    """None for a wide sheet."""
    aspects: list[str]
    scales: list[Scale]
    missing: dict[str, list[float]]
    """The numbers that mean "unrated", for "overall" and each aspect."""
    notes: list[str]
    item_id: str = ""
    """The SQL that reads an item's ID from the table, if that is no sheet."""
    feedback: Feedback = "ratings"
    doubtful: list[str] = field(default_factory=list)
    """For events, the columns that may hold ratings or verdicts."""


def read_reviews(
    database: DuckDBPyConnection, table: Table, given: ColumnConfig, trained: Mapping[str, Any] | None = None
) -> Reviews:
    """With what was found in the `trained` ratings, a small file is read as those were."""
    given = like_trained(given, table, trained)
    if sheets.looks_wide(table, given):
        return _read_wide(database, table, given, trained)

    def cell(header: str) -> str:
        return table.column(header) if header else "NULL::VARCHAR"

    @cache
    def values_of(header: str) -> Values:
        return read_values(database, table.name, cell(header))

    roles, notes = find_roles(database, table, given, values_of)
    user, item, time = (
        cell(roles.user),
        id_expression(database, table.name, cell(roles.item), roles.item),
        "NULL::DOUBLE",
    )
    if roles.are_events:  # R and pandas write a guest as NA
        user = f"CASE WHEN NOT is_blank({user}) THEN {user} END"
    if roles.time:
        time = time_expression(database, table.name, cell(roles.time), roles.time, given.date_order)
    user = id_expression(database, table.name, user, roles.user)
    keys = f"rowid AS record, 0 AS cell, {user} AS user_id, {item} AS item_id, {time} AS time"
    if roles.are_events:
        _clean_events(
            database, table.name, keys, f"as_rating({cell(roles.count)})" if roles.count else "1", roles.count
        )
        settled = {roles.user, roles.item, roles.time, roles.name, given.count_col and roles.count}
        settled.update(map(Headers(table, given).find, given.ignore_cols))
        spare = [header for header in table.headers if header not in settled][:_MOST_DOUBTED]
        return _events(roles, notes, item, doubtful_columns(database, table, roles, spare))

    aspects = names.aspect_names(roles.aspects, roles.rating)
    if trained and trained["columns"]:
        known = dict(zip(trained["columns"]["aspects"], trained["aspects"], strict=True))
        aspects = list(map(known.get, roles.aspects, aspects))
    headers = [roles.rating or "", *roles.aspects]
    missing = _known_markers(given, trained, dict(zip(["overall", *aspects], headers, strict=True)))
    reading = read_scales({header: values_of(header) for header in headers}, given.scale, missing)

    _clean(database, table.name, keys, list(map(cell, headers)), headers, reading, given)
    markers = dict(zip(["overall", *aspects], reading.markers, strict=True))
    return Reviews(roles, aspects, reading.scales, markers, notes + reading.notes, item)


def _read_wide(
    database: DuckDBPyConnection, table: Table, given: ColumnConfig, trained: Mapping[str, Any] | None
) -> Reviews:
    notes, header = sheets.melt(database, table, given), "the sheet"
    keys, values = "record, cell, user_id, item_id, NULL::DOUBLE AS time", read_values(database, "melted", "rating")
    if given.feedback == "events" or (given.feedback is None and len(values.numbers) == 1):
        database.execute("DELETE FROM melted WHERE as_rating(rating) = 0")
        _clean_events(database, "melted", keys, "as_rating(rating)", "the count")
        return _events(None, notes, "", [header] * (len(values.without([0]).numbers) > 1))
    reading = read_scales({header: values}, given.scale, _known_markers(given, trained, {"overall": header}))
    # Here a marker only fills a cell that would be blank. It does not say that the item was seen.
    database.execute(
        "DELETE FROM melted WHERE list_contains($markers::DOUBLE[], as_rating(rating))", {"markers": reading.markers[0]}
    )
    _clean(database, "melted", keys, ["rating"], ["the rating"], reading, given)
    return Reviews(None, [], reading.scales, {"overall": reading.markers[0]}, notes + reading.notes)


def _events(roles: Roles | None, notes: list[str], item_id: str, doubtful: list[str]) -> Reviews:
    return Reviews(roles, [], [Scale(LOWEST, HIGHEST)], {"overall": []}, notes, item_id, "events", doubtful)


def _clean_events(database: DuckDBPyConnection, relation: str, keys: str, count: str, header: str | None) -> None:
    database.execute(f"CREATE OR REPLACE VIEW actions AS SELECT {keys}, {count}::DOUBLE AS count FROM {relation}")
    sql.create(database, "cleaned", "clean_events.sql", count_column=header or "")


def _known_markers(
    given: ColumnConfig, trained: Mapping[str, Any] | None, headers: Mapping[str, str]
) -> dict[str, list[float]]:
    """By header. `headers` is by name."""
    known = {
        headers[name]: markers for name, markers in (trained["missing"] if trained else {}).items() if name in headers
    }
    written = dict.fromkeys(headers, given.missing) if isinstance(given.missing, list) else given.missing or {}
    for column, markers in written.items():
        if column not in headers and column not in headers.values():
            raise unknown("rating column in `missing`:", column, [*headers, *filter(None, headers.values())])
        known[headers.get(column, column)] = [marker for marker in markers if marker != ""]
    return known


def _clean(
    database: DuckDBPyConnection,
    relation: str,
    keys: str,
    cells: Sequence[str],
    headers: Sequence[str],
    reading: Reading,
    given: ColumnConfig,
) -> None:
    """Only positions and numbers are written into this SQL; headers are passed as parameters."""
    read = [f"as_rating({cell}) AS read_{index}" for index, cell in enumerate(cells)]
    ratings = []
    for index, (scale, markers) in enumerate(zip(reading.scales, reading.markers, strict=True)):
        rating = f"within(read_{index}, {sql.number(scale.low)}, {sql.number(scale.high)})"
        if markers:
            rating = f"CASE WHEN read_{index} NOT IN ({', '.join(map(sql.number, markers))}) THEN {rating} END"
        ratings.append(f"{rating} AS rating_{index}")
    declared = given.missing.values() if isinstance(given.missing, dict) else [given.missing or []]
    unrated = "true" if any("" in markers for markers in declared) else "read_0 IS NOT NULL"
    database.execute(
        f"CREATE OR REPLACE VIEW reviews AS SELECT record, cell, user_id, item_id, time, {', '.join(ratings)}, "
        f"{unrated} AS marked FROM (SELECT {keys}, {', '.join(read)} FROM {relation})"
    )
    sql.create(database, "cleaned", "clean.sql", columns=list(headers), needs_overall=bool(headers[0]))
