"""A table of ratings, long or wide, as the table `cleaned`: a row for each review, with any reason to reject it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

from duckdb import DuckDBPyConnection

from tasteflow import sql
from tasteflow.config.schema import ColumnConfig
from tasteflow.data.feedback import Feedback
from tasteflow.data.scale import HIGHEST, LOWEST, Scale
from tasteflow.errors import InputError, unknown
from tasteflow.io.columns import names, sheets
from tasteflow.io.columns.cells import count_expression, id_expression, time_expression
from tasteflow.io.columns.roles import Headers, Roles, find_roles, like_trained
from tasteflow.io.columns.scales import Reading, read_scales
from tasteflow.io.columns.values import Values, read_values
from tasteflow.io.columns.verdicts import doubtful_columns
from tasteflow.io.formats.table import Table

_MOST_DOUBTED = 100
_NOT_SEEN = [
    f"{denial} {done}{it}"
    for denial in ("not", "never", "haven't", "haven’t", "have not", "i haven't", "i have not")  # noqa: RUF001
    for done in ("seen", "watched", "read", "tried", "played", "rated", "visited")
    for it in ("", " it")
] + ["unseen", "unrated"]
"""In a sheet, these only fill a cell that would be blank."""


@dataclass(frozen=True)
class Reviews:
    """What was understood. `cleaned` has record, cell, user_id, item_id, time, rating_0, rating_1... and reason.

    Events have a count in place of the ratings.
    """

    roles: Roles | None
    """None for a wide sheet."""
    aspects: list[str]
    scales: list[Scale]
    missing: Mapping[str, Sequence[float | str]]
    """The numbers and words that mean "unrated", for "overall" and each aspect."""
    notes: list[str]
    item_id: str = ""
    """The SQL that reads an item's ID from the table, if that is no sheet."""
    feedback: Feedback = "ratings"
    doubtful: list[str] = field(default_factory=list)
    """For events, the columns that may hold ratings or verdicts."""
    date_order: str | None = None
    commonest_text: str = ""
    """Among the overall ratings that are no numbers."""


def read_reviews(
    database: DuckDBPyConnection, table: Table, given: ColumnConfig, trained: Mapping[str, Any] | None = None
) -> Reviews:
    """With what was found in the `trained` ratings, a small file is read as those were."""
    given = like_trained(given, table, trained)
    wide, words = sheets.looks_wide(table, given), _words_for_unrated(given, trained)
    database.execute("SET VARIABLE unrated = $words::VARCHAR[]", {"words": [*map(str.lower, words), *_NOT_SEEN * wide]})
    found = (_read_wide if wide else _read_long)(database, table, given, trained)
    return replace(found, missing={name: [*numbers, *words] for name, numbers in found.missing.items()})


def _read_long(
    database: DuckDBPyConnection, table: Table, given: ColumnConfig, trained: Mapping[str, Any] | None
) -> Reviews:
    def cell(header: str) -> str:
        return table.column(header) if header else "NULL::VARCHAR"

    @cache
    def values_of(header: str) -> Values:
        return read_values(database, table.name, cell(header))

    roles, notes = find_roles(database, table, given, values_of)
    # R and pandas write a guest as NA.
    user = (
        f"CASE WHEN NOT is_blank({cell(roles.user)}) THEN {cell(roles.user)} END"
        if roles.are_events
        else cell(roles.user)
    )
    user = id_expression(database, table.name, user, roles.user)
    item, time, order = id_expression(database, table.name, cell(roles.item), roles.item), "NULL::DOUBLE", None
    if roles.time:
        time, order = time_expression(database, table.name, cell(roles.time), roles.time, given)
    keys = f"rowid AS record, 0 AS cell, {user} AS user_id, {item} AS item_id, {time} AS time"
    if roles.are_events:
        count = values_of(roles.count).reader(cell(roles.count)) if roles.count else "1"
        if roles.count and not values_of(roles.count).whole:
            count = count_expression(database, table.name, cell(roles.count))
        _clean_events(database, table.name, keys, count, roles.count)
        settled = {roles.user, roles.item, roles.time, roles.name, given.count_col and roles.count}
        settled.update(map(Headers(table, given).find, given.ignore_cols))
        spare = [header for header in table.headers if header not in settled][:_MOST_DOUBTED]
        return replace(_events(roles, notes, item, doubtful_columns(database, table, roles, spare)), date_order=order)

    aspects = names.aspect_names(roles.aspects, roles.rating)
    if trained and trained["columns"]:
        known = dict(zip(trained["columns"]["aspects"], trained["aspects"], strict=True))
        aspects = list(map(known.get, roles.aspects, aspects, strict=True))
    headers = [roles.rating or "", *roles.aspects]
    missing = _known_markers(given, trained, dict(zip(["overall", *aspects], headers, strict=True)))
    reading = read_scales({header: values_of(header) for header in headers}, given.scale, missing)
    if trained and "scales" in trained:
        scales = dict(zip(["overall", *trained["aspects"]], trained["scales"], strict=True))
        for name, header in zip(["overall", *aspects], headers, strict=True):
            _require_scale(header, values_of(header), scales.get(name))

    _clean(database, table.name, keys, [(header, cell(header), values_of(header)) for header in headers], reading)
    markers = dict(zip(["overall", *aspects], reading.markers, strict=True))
    notes, text = notes + reading.notes, values_of(headers[0]).commonest_text
    return Reviews(roles, aspects, reading.scales, markers, notes, item, date_order=order, commonest_text=text)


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
    _clean(database, "melted", keys, [("the rating", "rating", values)], reading)
    markers = {"overall": reading.markers[0]}
    return Reviews(None, [], reading.scales, markers, notes + reading.notes, commonest_text=values.commonest_text)


def _require_scale(header: str, values: Values, trained: Mapping[str, float] | None) -> None:
    """Otherwise 4/10 would pass for 4 out of 5."""
    for top in values.out_of:
        if trained and not trained["high"] <= top <= Scale(**trained).highest_possible:
            raise InputError(
                f"The ratings in {header} are out of {top:g}, but this version's go up to {trained['high']:g}. "
                "Write them on its scale."
            )


def _events(roles: Roles | None, notes: list[str], item_id: str, doubtful: list[str]) -> Reviews:
    return Reviews(roles, [], [Scale(LOWEST, HIGHEST)], {"overall": []}, notes, item_id, "events", doubtful)


def _clean_events(database: DuckDBPyConnection, relation: str, keys: str, count: str, header: str | None) -> None:
    database.execute(f"CREATE OR REPLACE VIEW actions AS SELECT {keys}, {count}::DOUBLE AS count FROM {relation}")
    sql.create(database, "cleaned", "clean_events.sql", count_column=header or "")


def _known_markers(
    given: ColumnConfig, trained: Mapping[str, Any] | None, headers: Mapping[str, str]
) -> dict[str, list[float]]:
    """By header. `headers` is by name."""
    known = {headers[name]: each for name, each in (trained["missing"] if trained else {}).items() if name in headers}
    written = dict.fromkeys(headers, given.missing) if isinstance(given.missing, list) else given.missing or {}
    for column, markers in written.items():
        if column not in headers and column not in headers.values():
            raise unknown("rating column in `missing`:", column, [*headers, *filter(None, headers.values())])
        if not markers or not all(isinstance(marker, str) for marker in markers):  # words say nothing about zeros
            known[headers.get(column, column)] = markers
    return {header: [each for each in markers if not isinstance(each, str)] for header, markers in known.items()}


def _words_for_unrated(given: ColumnConfig, trained: Mapping[str, Any] | None) -> list[str]:
    """They hold for every column, as a word can be no rating."""
    lists = [*(given.missing.values() if isinstance(given.missing, dict) else [given.missing or []])]
    lists += trained["missing"].values() if trained else []
    return sorted({marker for markers in lists for marker in markers if isinstance(marker, str)})


def _clean(
    database: DuckDBPyConnection,
    relation: str,
    keys: str,
    columns: Sequence[tuple[str, str, Values]],
    reading: Reading,
) -> None:
    """Each column is its header, its cell and its values.

    Only positions and numbers are written into this SQL; headers are passed as parameters.
    """
    headers, overall = [header for header, _, _ in columns], columns[0][1]
    read = [f"{values.reader(cell)} AS read_{index}" for index, (_, cell, values) in enumerate(columns)]
    ratings = []
    for index, (scale, markers) in enumerate(zip(reading.scales, reading.markers, strict=True)):
        rating = f"within(read_{index}, {sql.number(scale.low)}, {sql.number(scale.high)})"
        if markers:
            rating = f"CASE WHEN read_{index} NOT IN ({', '.join(map(sql.number, markers))}) THEN {rating} END"
        ratings.append(f"{rating} AS rating_{index}")
    database.execute(
        f"CREATE OR REPLACE VIEW reviews AS SELECT record, cell, user_id, item_id, time, {', '.join(ratings)}, "
        "CASE WHEN read_0 IS NOT NULL THEN true ELSE is_marker(overall) END AS marked "
        f"FROM (SELECT {keys}, {', '.join(read)}, {overall} AS overall FROM {relation})"
    )
    sql.create(database, "cleaned", "clean.sql", columns=headers, needs_overall=bool(headers[0]))
