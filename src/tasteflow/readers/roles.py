"""Which column is which: from the settings, then the usual names, then the values."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tasteflow.config import ColumnConfig
from tasteflow.errors import InputError, quoted, unknown
from tasteflow.readers import names
from tasteflow.readers.table import Table
from tasteflow.readers.values import Values


@dataclass(frozen=True)
class Roles:
    """Headers."""

    user: str
    item: str
    rating: str | None
    aspects: list[str]
    time: str | None
    name: str | None


class Headers:
    """Hands out a table's columns, each to one role."""

    def __init__(self, table: Table, given: ColumnConfig) -> None:
        self._table = table
        self._given = {role: self.find(header) for role, header in _given_roles(given).items()}
        self.aspects = None if given.aspect_cols is None else [self.find(header) for header in given.aspect_cols]
        # An item's name may also be its ID.
        taken = [header for role, header in self._given.items() if role != "name"] + (self.aspects or [])
        if repeated := [header for header in taken if taken.count(header) > 1]:
            raise InputError(f"The column {repeated[0]!r} is given two roles.")
        self.free = [header for header in table.headers if header not in [*taken, *self._given.values()]]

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

    def missing(self, role: names.Role) -> InputError:
        return InputError(
            f"Cannot tell which column of {self._table.label} holds the {role}. "
            f"Name it with --{role}-col. The columns are {quoted(self._table.headers)}."
        )


def _given_roles(given: ColumnConfig) -> dict[names.Role, str]:
    roles: dict[names.Role, str | None] = {
        "user": given.user_col,
        "item": given.item_col,
        "rating": given.rating_col,
        "time": given.time_col,
        "name": given.name_col,
    }
    return {role: header for role, header in roles.items() if header}


def like_trained(given: ColumnConfig, table: Table, trained: Mapping[str, Any] | None) -> ColumnConfig:
    """Columns named as in the ratings that a version was trained on need no flag, however few the rows.

    `trained` holds what ingesting those ratings reported.
    """
    if not trained:
        return given
    roles = trained["columns"] or {"aspects": []}
    found: dict[str, Any] = {
        f"{role}_col": roles.get(role) if roles.get(role) in table.headers else None
        for role in ("user", "item", "rating", "time")
    }
    aspects = [*roles["aspects"], *trained["aspects"]]
    found["aspect_cols"] = [header for header in table.headers if header in aspects] or None
    return given.model_copy(update={key: value for key, value in found.items() if getattr(given, key) is None})


def find_roles(table: Table, given: ColumnConfig, values_of: Callable[[Sequence[str]], Mapping[str, Values]]) -> Roles:
    headers = Headers(table, given)
    user, item, rating = headers.required("user"), headers.required("item"), headers.optional("rating")
    time = None if given.time_col == "" else headers.optional("time")
    # Beside reviews, a bare "title" or "name" is as likely the review's or the reviewer's.
    name = next(iter(headers.could_be("name")), None)
    if name and not given.name_col and len(names.words(name)) == 1 and "review" in "".join(table.headers).lower():
        name = None
    aspects = headers.aspects
    if aspects is None:
        possible = [header for header in headers.free if header != name and names.may_be_aspect(header)]
        aspects = _aspects(possible, rating, values_of([*possible, *([rating] if rating else [])]))
    if not rating and not aspects:
        raise headers.missing("rating")
    for header in aspects:
        headers.find(header)  # refuses a header that stands twice
    return Roles(user, item, rating, aspects, time, name)


def _aspects(possible: Sequence[str], rating: str | None, values: Mapping[str, Values]) -> list[str]:
    """Numeric columns that are named like aspects, or that use the overall rating's scale as it does."""

    def is_aspect(header: str) -> bool:
        column = values[header]
        if not column.numeric:
            return False
        if names.sounds_like_aspect(header):
            return column.share_within(-100, 100) >= 0.95
        if not rating or not values[rating].total:
            return False
        scale = values[rating].scale()
        reaches_top_half = column.numbers[-1] > (scale.low + scale.high) / 2
        return bool(reaches_top_half and column.share_within(min(scale.low, 1), scale.high) >= 0.95)

    return [header for header in possible if is_aspect(header)]
