"""Printing results: as JSON, or as plain tables in which users' text stays text."""

import json
import math
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from tasteflow.arrays import Arrays
from tasteflow.text import printable

Row = Mapping[str, Any]


def rows_of(columns: Arrays) -> list[dict[str, Any]]:
    """With None for NaN, as JSON needs."""
    cells = [
        [None if isinstance(cell, float) and math.isnan(cell) else cell for cell in values.tolist()]
        for values in columns.values()
    ]
    return [dict(zip(columns, row, strict=True)) for row in zip(*cells, strict=True)]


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
        cells = [printable(name), *(_cell(value, digits) for value in values)]
        width = max(map(cell_len, cells))
        numeric = any(type(value) in (int, float) for value in values)
        padding = [" " * (width - cell_len(cell)) for cell in cells]
        columns.append(
            [pad + cell if numeric else cell + pad for cell, pad in zip(cells, padding, strict=True)]
        )
    for line in zip(*columns, strict=True):
        print("  ".join(line).rstrip())


def _cell(value: Any, digits: int) -> str:
    if value is None or isinstance(value, bool):
        return "yes" if value else ""
    if isinstance(value, float):
        return f"{value:.{digits}f}"
    return f"{value:,}" if isinstance(value, int) else printable(str(value))


def describe_weights(weights: Mapping[str, float] | None, blend: str) -> str:
    if not weights:
        return "overall rating"
    return ",".join(f"{aspect}={weight:g}" for aspect, weight in weights.items()) + f" ({blend} blend)"
