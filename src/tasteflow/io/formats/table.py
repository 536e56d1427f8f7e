"""A user's table in DuckDB, as text cells, so that no reader has guessed at a value."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from tasteflow.errors import InputError
from tasteflow.kernels.lazy import lazy_property

if TYPE_CHECKING:
    import pandas as pd
    from duckdb import DuckDBPyConnection

type TableSource = str | Path | pd.DataFrame

Purpose = Literal["ratings", "items", "list"]
"""What the table is wanted for, which says which file of an archive it is."""

MOST_PLAIN_COLUMNS = 100
"""DuckDB is slow with thousands of columns, so a wider table has one column, a list."""


class Located(NamedTuple):
    """A row of the source, as the rejects file shows it."""

    file: str
    line: int
    text: str
    reason: str = ""


Locate = Callable[[Sequence[int]], Iterator[Located]]
"""Finds each of the given records, which ascend."""


@dataclass(frozen=True)
class Table:
    """`rowid` is the record number."""

    name: str
    label: str
    """What to call the source in messages."""
    headers: list[str]
    """With none in the source, "1", "2" and so on."""
    locate: Locate
    has_header: bool = True
    malformed: list[Located] = field(default_factory=list)
    """The rows that did not fit the table, and so are no records."""
    notes: list[str] = field(default_factory=list)
    """What was skipped, as sentences."""

    def cell(self, index: int) -> str:
        return f"c{index}" if len(self.headers) <= MOST_PLAIN_COLUMNS else f"cells[{index + 1}]"

    def column(self, header: str) -> str:
        return self.cell(self._places[header])

    @property
    def row(self) -> str:
        """An expression for all of a record's cells, as a list."""
        return row_expression(len(self.headers))

    def require_rows(self, database: "DuckDBPyConnection") -> None:
        if not self.malformed and not database.sql(f"FROM {self.name} LIMIT 1").fetchall():
            raise InputError(f"{self.label} has a header and no rows.")

    @lazy_property
    def _places(self) -> dict[str, int]:
        return {header: index for index, header in reversed(list(enumerate(self.headers)))}


def row_expression(width: int) -> str:
    return f"[{', '.join(f'c{index}' for index in range(width))}]" if width <= MOST_PLAIN_COLUMNS else "cells"


def require_file(path: Path) -> None:
    try:
        with path.open("rb") as file:
            empty = not file.read(1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    if empty:
        raise InputError(f"{path} is empty.")
