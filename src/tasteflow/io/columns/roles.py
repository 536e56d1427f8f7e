"""Which column is which: from the settings, then the usual names, then the values."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, get_args

from duckdb import DuckDBPyConnection

from tasteflow import sql
from tasteflow.config.schema import ColumnConfig
from tasteflow.errors import InputError, quoted, unknown
from tasteflow.io.columns import names
from tasteflow.io.columns.values import Values, read_values
from tasteflow.io.formats import limits
from tasteflow.io.formats.table import Table

CONSTANT = 0.9
"""The share of items that must keep one value for it to be theirs. Some get renamed or reclassified."""
_LEAST_GROUPS = 20
_CONSTANT_NAME = 0.7
ROW_NUMBER = "#"
"""As the user column, it says that each row is a user, known by its number."""


@dataclass(frozen=True)
class Roles:
    """Headers."""

    user: str
    item: str
    rating: str | None
    aspects: list[str]
    time: str | None
    name: str | None
    count: str | None = None

    @property
    def are_events(self) -> bool:
        return not self.rating and not self.aspects


class Headers:
    """Hands out a table's columns, each to one role."""

    def __init__(self, table: Table, given: ColumnConfig) -> None:
        self._table = table
        named: dict[names.Role, str | None] = {role: getattr(given, f"{role}_col") for role in get_args(names.Role)}
        if given.user_col == ROW_NUMBER:
            del named["user"]
        self._given = {role: self.find(header) for role, header in named.items() if header}
        self.aspects = None if given.aspect_cols is None else [self.find(header) for header in given.aspect_cols]
        # An item's name may also be its ID.
        taken = [header for role, header in self._given.items() if role != "name"] + (self.aspects or [])
        if repeated := [header for header in taken if taken.count(header) > 1]:
            raise InputError(f"The column {repeated[0]!r} is given two roles.")
        used = {*taken, *self._given.values()}
        self.free = [header for header in table.headers if header not in used]

    def find(self, wanted: str) -> str:
        headers = self._table.headers
        found = [header for header in headers if header == wanted.strip()]
        found = found or [header for header in headers if names.words(header) == names.words(wanted)]
        if not found:
            raise unknown("column", wanted, headers)
        if len(found) > 1:
            raise InputError(f"{self._table.label} has {len(found)} columns named {wanted!r}. Rename all but one.")
        return found[0]

    def could_be(self, role: names.Role) -> list[str]:
        return [self._given[role]] if role in self._given else names.candidates(role, self.free)

    def optional(self, role: names.Role) -> str | None:
        found = self.could_be(role)
        if len(found) > 1:
            raise InputError(
                f"In {self._table.label}, the {role} could be any of {quoted(found)}. Choose with --{role}-col."
            )
        self.free = [header for header in self.free if header not in found]
        return next(iter(found), None)

    def required(self, role: names.Role) -> str:
        header = self.optional(role)
        if header is None:
            raise self.missing(role)
        return header

    def missing(self, role: names.Role, otherwise: str = "") -> InputError:
        return InputError(
            f"Cannot tell which column of {self._table.label} holds the {role}. "
            f"Name it with --{role}-col.{otherwise} The columns are {quoted(self._table.headers)}."
        )


def like_trained(given: ColumnConfig, table: Table, trained: Mapping[str, Any] | None) -> ColumnConfig:
    """Columns named as in the ratings that a version was trained on need no flag, however few the rows.

    `trained` holds what ingesting those ratings reported.
    """
    if not trained:
        return given
    roles = (table.has_header and trained["columns"]) or {"aspects": []}
    found: dict[str, Any] = {
        f"{role}_col": roles.get(role) if roles.get(role) in table.headers else None
        for role in ("user", "item", "rating", "time", "count")
    }
    found["feedback"] = trained.get("feedback", "ratings")
    aspects = [*roles["aspects"], *trained["aspects"]]
    found["aspect_cols"] = [header for header in table.headers if header in aspects] or None
    return given.model_copy(update={key: value for key, value in found.items() if getattr(given, key) is None})


def find_roles(
    database: DuckDBPyConnection, table: Table, given: ColumnConfig, values_of: Callable[[str], Values]
) -> tuple[Roles, list[str]]:
    """Also returns notes on what was assumed."""
    notes = []
    if not table.has_header and not (given.user_col and given.item_col):
        given = _by_position(database, table, given, values_of)
        notes.append(f"There is no header, so the user is column {given.user_col} and the item {given.item_col}.")
    headers = Headers(table, given)
    user, item = headers.required("user"), headers.required("item")
    rating = None if given.feedback == "events" else headers.optional("rating")
    time = None if given.time_col == "" else headers.optional("time")

    # Beside reviews, a bare "title" or "name" is as likely the review's or the reviewer's.
    name = next(iter(headers.could_be("name")), None)
    bare = name and not given.name_col and len(names.words(name)) == 1
    if name and bare and constancy(database, table, item, name)[0] < _CONSTANT_NAME:
        name = None

    aspects = [] if given.feedback == "events" else headers.aspects
    if aspects is None:
        ignored = {name, *map(headers.find, given.ignore_cols)}
        possible = [header for header in headers.free if header not in ignored and names.may_be_aspect(header)]
        aspects = [
            header
            for header in possible * table.has_header
            if _holds_ratings(database, table, header, rating, values_of)
            and not _describes(database, table, header, item, user)
        ]
    if given.feedback == "ratings" and not rating and not aspects:
        raise headers.missing("rating", " If its rows are purchases or clicks, give --feedback events.")
    if given.feedback is None and _all_equal([values_of(header) for header in (rating, *aspects) if header]):
        rating, aspects = None, []
    if len(aspects) > limits.ASPECTS:
        raise InputError(
            f"{table.label} has {len(aspects)} aspects; the limit is {limits.ASPECTS}. Choose with --aspect-cols."
        )
    for header in aspects:
        headers.find(header)  # refuses a header that stands twice
    count = None if rating or aspects or given.count_col == "" else headers.optional("count")
    return Roles(user, item, rating, aspects, time, name, count), notes


def _all_equal(columns: list[Values]) -> bool:
    """Such ratings only say that something happened."""
    return len({number for column in columns for number in column.numbers[:2]}) == 1


def counts_rows(database: DuckDBPyConnection, table: Table) -> bool:
    """Whether the first column only numbers the rows."""
    offset = f"try_cast({table.cell(0)} AS BIGINT) - rowid"
    query = f"SELECT count(*) > 3 AND count(*) = count({offset}) AND min({offset}) = max({offset})"
    return bool(database.sql(f"{query} AND min({offset}) IN (0, 1) FROM {table.name}").fetchall()[0][0])


def _by_position(
    database: DuckDBPyConnection, table: Table, given: ColumnConfig, values_of: Callable[[str], Values]
) -> ColumnConfig:
    """User, item, and then perhaps a rating or count and a time, is the one order that is common enough to assume."""
    columns = table.headers[len(table.headers) > 3 and counts_rows(database, table) :]
    roles = ["user_col", "item_col"]
    for values in map(values_of, columns[2:4]):
        is_time = not values.numeric or values.quantile(0.5) >= 10_000
        if is_time and (len(roles) == 3 or values.numeric or _holds_dates(database, table, columns[2])):
            roles.append("time_col")
        elif not is_time and given.feedback == "events":
            roles.append("count_col")
        elif not is_time and values.share_within(-100, 100) >= 0.95:
            roles.append("rating_col")
    if len(set(roles)) != len(columns):
        raise InputError(
            f"{table.label} has no header, and its columns are not user, item, rating and time. "
            "Number them, as in --user-col 1 --item-col 2 --rating-col 3 --aspect-cols 4,5."
        )
    found = dict(zip(roles, columns, strict=True))
    return given.model_copy(update={key: value for key, value in found.items() if getattr(given, key) is None})


def _holds_dates(database: DuckDBPyConnection, table: Table, header: str) -> bool:
    return bool(database.sql(f"FROM {table.name} WHERE NOT isnan(as_time({table.column(header)})) LIMIT 1").fetchall())


def _holds_ratings(
    database: DuckDBPyConnection, table: Table, header: str, rating: str | None, values_of: Callable[[str], Values]
) -> bool:
    """A numeric column that is named like an aspect, or that uses the overall rating's scale as that does."""
    first = read_values(
        database, f"(FROM {table.name} WHERE {table.column(header)} <> '' LIMIT 2000)", table.column(header)
    )
    if first.unreadable > 1_000 or not (column := values_of(header)).numeric:
        return False
    if names.sounds_like_aspect(header):
        return column.share_within(-100, 100) >= 0.95
    if not rating or not values_of(rating).total:
        return False
    scale = values_of(rating).scale()
    reaches_top_half = column.numbers[-1] > (scale.low + scale.high) / 2
    return bool(
        reaches_top_half
        and column.without([0]).total
        and column.without([0]).share_within(min(scale.low, 1), scale.high) >= 0.95
    )


def constancy(
    database: DuckDBPyConnection, table: Table, key: str, header: str, blanks: bool = False
) -> tuple[float, int]:
    """Of the keys with several rows, the share that keep one value in `header`; and how many there are.

    With `blanks`, a blank is a value too.
    """
    value = f"coalesce({table.column(header)}, '')" if blanks else table.column(header)
    database.execute(
        f"CREATE OR REPLACE VIEW keyed AS SELECT {table.column(key)} AS key, "
        f"{value} AS value FROM {table.name} WHERE key IS NOT NULL"
    )
    every = 1 + len(database.table(table.name)) // 50_000
    [(share, groups)] = database.execute(sql.text("constancy.sql"), {"every": every}).fetchall()
    return share if groups else 1.0, groups


def _describes(database: DuckDBPyConnection, table: Table, header: str, *keys: str) -> bool:
    """Such a column, like an ABV or an age group, describes the item or the user and not the review."""
    found = (constancy(database, table, key, header) for key in keys if not names.sounds_like_aspect(header))
    return any(share >= CONSTANT and groups >= _LEAST_GROUPS for share, groups in found)
