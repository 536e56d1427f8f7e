"""Printing results: as JSON, or as plain tables in which users' text stays text."""

import json
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from tasteflow.text import format_cell, printable

if TYPE_CHECKING:
    from tasteflow.comparing.tables import Titled

Row = Mapping[str, Any]


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2, allow_nan=False))


def say(line: str = "") -> None:
    print(printable(line))


def warn(line: str) -> None:
    print(printable(line), file=sys.stderr)


def print_table(rows: Sequence[Row], digits: int = 2, hide: Iterable[str] = ()) -> None:
    """A column with nothing in it is left out."""
    from rich.cells import cell_len

    columns = []
    for name in rows[0] if rows else ():
        values = [row[name] for row in rows]
        if name in hide or all(value is None or value is False or value == "" for value in values):
            continue
        cells = [
            printable(name),
            *(format_cell(value, max(digits, 3) if name == "score" else digits) for value in values),
        ]
        width = max(map(cell_len, cells))
        numeric = any(type(value) in (int, float) for value in values)
        padding = [" " * (width - cell_len(cell)) for cell in cells]
        columns.append([pad + cell if numeric else cell + pad for cell, pad in zip(cells, padding, strict=True)])
    for line in zip(*columns, strict=True):
        print("  ".join(line).rstrip())


def print_titled(tables: Iterable["Titled"]) -> None:
    for index, table in enumerate(tables):
        print("\n" * bool(index) + printable(table.title))
        print_table(table.rows, table.digits)
