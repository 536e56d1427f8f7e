"""Which column is which: from the settings, then the usual names, then the values."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, get_args

from duckdb import DuckDBPyConnection

from tasteflow.config.schema import ColumnConfig
from tasteflow.errors import InputError, UnclearInput, quoted, unknown
from tasteflow.io.columns import names
from tasteflow.io.columns.aspects import find_aspects
from tasteflow.io.columns.cells import holds_times
from tasteflow.io.columns.values import Values, constancy
from tasteflow.io.formats import limits
from tasteflow.io.formats.table import Table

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
            problem = f"In {self._table.label}, the {role} could be any of {quoted(found)}."
            raise UnclearInput(problem, f"Choose with --{role}-col.", "Keep one of those columns.")
        self.free = [header for header in self.free if header not in found]
        return next(iter(found), None)

    def required(self, role: names.Role) -> str:
        header = self.optional(role)
        if header is None:
            raise self.missing(role)
        return header

    def missing(self, role: names.Role, otherwise: str = "") -> InputError:
        return UnclearInput(
            f"Cannot tell which column of {self._table.label} holds the {role}: it has {quoted(self._table.headers)}.",
            f"Name it with --{role}-col.{otherwise}",
            f"Give that column the header {role!r}.",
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
    found |= {name: trained.get(name) for name in ("date_order", "time_zone")}
    found["feedback"] = trained.get("feedback", "ratings")
    aspects = [*roles["aspects"], *trained["aspects"]]
    found["aspect_cols"] = [header for header in table.headers if header in aspects] or None
    return given.model_copy(update={key: value for key, value in found.items() if getattr(given, key) is None})


def find_roles(
    database: DuckDBPyConnection, table: Table, given: ColumnConfig, values_of: Callable[[str], Values]
) -> tuple[Roles, list[str]]:
    """Also returns notes on what was assumed."""
    notes = []
    told = given.user_col and given.item_col
    if not table.has_header and not (told and (given.rating_col or given.aspect_cols or given.feedback == "events")):
        given = _by_position(database, table, given, values_of)
    if not table.has_header and not told:
        notes.append(
            f"There is no header, so the user is column {given.user_col} and the item {given.item_col}. "
            f"To swap them, give --user-col {given.item_col} --item-col {given.user_col}."
        )
    headers = Headers(table, given)
    user, item = headers.required("user"), headers.required("item")
    rating = None if given.feedback == "events" else headers.optional("rating")
    # A column may be called Time, and hold "Weekday".
    named = [] if given.time_col else headers.could_be("time")
    untimely = [header for header in named if not holds_times(database, table.name, table.column(header))]
    headers.free = [header for header in headers.free if header not in untimely]
    time = None if given.time_col == "" else headers.optional("time")

    # Beside reviews, a bare "title" or "name" is as likely the review's or the reviewer's.
    name = next(iter(headers.could_be("name")), None)
    bare = name and not given.name_col and len(names.words(name)) == 1
    if name and bare and constancy(database, table, item, name)[0] < _CONSTANT_NAME:
        name = None

    aspects = [] if given.feedback == "events" else headers.aspects
    if aspects is None:
        ignored = {name, *map(headers.find, given.ignore_cols)}
        spare = [header for header in headers.free * table.has_header if header not in ignored]
        aspects = find_aspects(database, table, spare, (item, user), rating, values_of)
    if given.feedback == "ratings" and not rating and not aspects:
        raise headers.missing("rating", " If its rows are purchases or clicks, give --feedback events.")
    if given.feedback is None and _all_equal([values_of(header) for header in (rating, *aspects) if header]):
        rating, aspects = None, []
    if len(aspects) > limits.ASPECTS:
        problem = f"{table.label} has {len(aspects)} aspects; the limit is {limits.ASPECTS}."
        raise UnclearInput(problem, "Choose with --aspect-cols.", "Leave some out.")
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
    for header in columns[2:4]:
        values, cell = values_of(header), table.column(header)
        if holds_times(database, table.name, cell, numbers=False) or (values.total and values.quantile(0.5) >= 10_000):
            roles.append("time_col")
        elif values.total and (given.feedback == "events" or values.share_within(-100, 100) >= 0.5):
            roles.append("count_col" if given.feedback == "events" else "rating_col")
    if len(set(roles)) != len(columns) or len(roles) != len(columns):
        raise UnclearInput(
            f"{table.label} has no header, and its columns are not user, item, rating and time.",
            "Number them, as in --user-col 1 --item-col 2 --rating-col 3 --aspect-cols 4,5.",
            "Give it a header, such as user,item,rating.",
        )
    if given.user_col == columns[1] or given.item_col == columns[0]:
        roles[:2] = "item_col", "user_col"
    found = dict(zip(roles, columns, strict=True))
    return given.model_copy(update={key: value for key, value in found.items() if getattr(given, key) is None})
