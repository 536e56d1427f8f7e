"""A table of ratings, long or wide, as the view `reviews`: a row for each review, its cells read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from duckdb import DuckDBPyConnection

from tasteflow import sql
from tasteflow.config import ColumnConfig
from tasteflow.readers import names
from tasteflow.readers.roles import Headers, Roles, find_roles, like_trained
from tasteflow.readers.table import Table
from tasteflow.readers.values import Values, column_scales, read_values
from tasteflow.scale import Scale


@dataclass(frozen=True)
class Reviews:
    """What was understood. The view has record, cell, user_id, item_id, time and rating_0, rating_1..."""

    roles: Roles | None
    """None for a wide sheet."""
    headers: list[str]
    """Of the rating columns."""
    aspects: list[str]
    scales: list[Scale]

    @property
    def has_overall(self) -> bool:
        return self.roles is None or self.roles.rating is not None


def read_reviews(
    database: DuckDBPyConnection, table: Table, given: ColumnConfig, trained: Mapping[str, Any] | None = None
) -> Reviews:
    """Also makes the table `cleaned`, which has the reason for each row that must be rejected."""
    given = like_trained(given, table, trained)
    wide = given.layout == "wide" if given.layout else _is_wide(database, table, given)
    reviews = _read_wide(database, table, given) if wide else _read_long(database, table, given)
    sql.create(database, "cleaned", "clean.sql", columns=reviews.headers, needs_overall=reviews.has_overall)
    if trained and trained["columns"]:
        known = dict(zip(trained["columns"]["aspects"], trained["aspects"], strict=True))
        reviews = replace(reviews, aspects=list(map(known.get, reviews.headers[1:], reviews.aspects)))
    return reviews


def _read_long(database: DuckDBPyConnection, table: Table, given: ColumnConfig) -> Reviews:
    known: dict[str, Values] = {}

    def values_of(headers: Sequence[str]) -> Mapping[str, Values]:
        columns = {header: table.column(header) for header in headers if header not in known}
        found = read_values(database, table.name, list(columns.values()))
        known.update({header: found[column] for header, column in columns.items()})
        return known

    def column(header: str | None) -> str:
        return "NULL::VARCHAR" if header is None else table.column(header)

    roles = find_roles(table, given, values_of)
    rated = [roles.rating, *roles.aspects]
    values_of([header for header in rated if header])
    scales = column_scales([known[header] if header else None for header in rated], given.scale)
    _create_view(
        database,
        f"rowid AS record, 0 AS cell, as_text({column(roles.user)}) AS user_id, "
        f"as_text({column(roles.item)}) AS item_id, as_time({column(roles.time)}) AS time",
        [column(header) for header in rated],
        scales,
        table.name,
    )
    return Reviews(roles, [header or "" for header in rated], names.aspect_names(roles.aspects, roles.rating), scales)


def _is_wide(database: DuckDBPyConnection, table: Table, given: ColumnConfig) -> bool:
    """No column is named for the items or the rating, and the first holds each user once."""
    headers = Headers(table, given)
    if len(table.headers) < 3 or given.aspect_cols or headers.could_be("item") or headers.could_be("rating"):
        return False
    users = table.column(headers.optional("user") or table.headers[0])
    if database.sql(f"SELECT count({users}) > count(DISTINCT {users}) FROM {table.name}").fetchall()[0][0]:
        return False
    cells = [f"c{index}" for index in range(len(table.headers)) if f"c{index}" != users]
    values = read_values(database, table.name, cells[:200]).values()
    return all(column.numeric or column.unreadable <= 1 for column in values) and any(column.total for column in values)


def _read_wide(database: DuckDBPyConnection, table: Table, given: ColumnConfig) -> Reviews:
    users = table.headers.index(Headers(table, given).optional("user") or table.headers[0])
    cells = [f"c{index} AS cell_{index + 1}" for index in range(len(table.headers)) if index != users]
    database.execute(
        f"CREATE OR REPLACE VIEW sheet AS SELECT rowid AS record, c{users} AS user_id, "
        f"{', '.join(cells)} FROM {table.name}"
    )
    sql.create(database, "melted", "melt.sql", headers=table.headers)
    scales = column_scales(list(read_values(database, "melted", ["rating"]).values()), given.scale)
    keys = "record, cell, as_text(user_id) AS user_id, as_text(item_id) AS item_id, NULL::DOUBLE AS time"
    _create_view(database, keys, ["rating"], scales, "melted")
    return Reviews(None, ["the rating"], [], scales)


def _create_view(
    database: DuckDBPyConnection, keys: str, columns: Sequence[str], scales: Sequence[Scale], relation: str
) -> None:
    ratings = [
        f"within(rating_{index}, '{scale.low!r}'::DOUBLE, '{scale.high!r}'::DOUBLE) AS rating_{index}"
        for index, scale in enumerate(scales)
    ]
    read = [f"as_rating({column}) AS rating_{index}" for index, column in enumerate(columns)]
    database.execute(
        f"CREATE OR REPLACE VIEW reviews AS SELECT * REPLACE ({', '.join(ratings)}) "
        f"FROM (SELECT {keys}, {', '.join(read)} FROM {relation})"
    )
