"""Finding the table among a file's rows: below any title, above any footer, and less blank rows."""

import re
from array import array
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import NamedTuple

import pyarrow as pa
from duckdb import DuckDBPyConnection

from tasteflow.errors import InputError
from tasteflow.io.columns import names
from tasteflow.io.formats import limits
from tasteflow.io.formats.table import MOST_PLAIN_COLUMNS, Locate, Located, Table, row_expression
from tasteflow.text import as_seen

SAMPLE_ROWS = 60
_MOST_TITLE_ROWS = 20
_MOST_FOOTER_ROWS = 6
_CELLS_PER_BATCH = 500_000
_NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|[.,]\d+)(e[-+]?\d+)?( ?/ ?\d+)?", re.IGNORECASE)
_UNIT = re.compile(r"^[(\[].*[)\]]$|\d ?(-|–|to|\.\.) ?\d|^(stars?|points?|score|number|int\w*|float|%)$", re.I)  # noqa: RUF001


class Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def filled(self) -> list[str]:
        return [cell.strip() for cell in self.cells if cell.strip()]


@dataclass(frozen=True)
class Heading:
    headers: list[str]
    titles: int
    """Rows above the header, or above the data if it has none."""
    has_header: bool
    has_units: bool = False

    @property
    def rows(self) -> int:
        return self.titles + self.has_header + self.has_units


def find_heading(sample: Sequence[Row], label: str) -> Heading:
    """`sample` is the first rows that are not blank."""
    if not sample:
        raise InputError(f"{label} is empty.")
    if max(len(row.cells) for row in sample) > limits.COLUMNS:
        raise InputError(
            f"{label} has over {limits.COLUMNS:,} columns, which is the limit. Save a row for each rating."
        )
    if not any(cell.strip() for row in sample for cell in row.cells[1:]):  # a plain list has no title to skip
        return Heading([sample[0].cells[0].strip()], 0, True)
    top, fullest = sample[:_MOST_TITLE_ROWS], max(len(row.filled) for row in sample)
    # A title may hold one such word. A header holds two, or is about as wide as the table.
    named = (at for at, row in enumerate(top) if names.roles_named(row.filled) > (2 * len(row.filled) <= fullest))
    at = next(named, None)
    has_header = at is not None
    if at is None:
        at = next((at for at, row in enumerate(top) if len(row.filled) >= 0.7 * fullest), 0)
        has_header = not _is_data(sample[at], sample[at + 1 :])
    headers, below = [cell.strip() for cell in sample[at].cells], sample[at + 1 :]
    if not has_header:
        return Heading([str(number + 1) for number in range(len(headers))], at, False)
    usual = Counter(len(row.cells) for row in below).most_common(1)
    # R gives its column of row numbers no header.
    if usual and usual[0][0] == len(headers) + 1 and all(row.cells[-1].strip() for row in below):
        numbers = [row.cells[0] for row in below]
        if all(map(str.isdecimal, numbers)) and len(set(numbers)) == len(numbers):
            headers.insert(0, "")
    texts = [cell for cell, is_number in _numeric_cells(below[0], below[1:]) if not is_number] if below[1:] else []
    units = any(_UNIT.search(text.strip()) or not below[0].cells[0].strip() for text in texts)
    units = units and not any(map(_is_number, below[0].cells))
    return Heading(headers, at, True, units)


def _is_data(row: Row, below: Sequence[Row]) -> bool:
    """Whether it has numbers wherever the rows below do. A sheet's header may be numbers, but for its blank corner."""
    numeric = [is_number for _, is_number in _numeric_cells(row, below)] if row.cells[0].strip() else []
    return bool(numeric) and (all(numeric) or (len(numeric) <= 4 and numeric[-1]))


def _numeric_cells(row: Row, below: Sequence[Row]) -> Iterator[tuple[str, bool]]:
    """Its filled cells in the columns that hold numbers below it, and whether each is a number too."""
    for column, cell in enumerate(row.cells[:MOST_PLAIN_COLUMNS]):
        values = [other.cells[column] for other in below if len(other.cells) > column and other.cells[column].strip()]
        if cell.strip() and sum(map(_is_number, values)) >= 0.6 * len(values) and (values or _is_number(cell)):
            yield cell, _is_number(cell)


def _is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(as_seen(cell).strip()))


def is_footer(row: Row, width: int) -> bool:
    """A remark, or a total. A sheet's row for a user who rated nothing is neither, but is no loss."""
    filled = row.filled
    if width == 1:
        return False
    if len(filled) == 1:
        return True
    return len(filled) < width and (
        names.is_summary(filled[0]) or filled[0].endswith(":") or filled[0].startswith("# ")
    )


def load_rows(
    database: DuckDBPyConnection,
    rows: Iterable[Row],
    name: str,
    label: str,
    heading: Heading | None = None,
    footer: bool = True,
) -> Table:
    remaining = (row for row in rows if any(map(str.strip, row.cells)))
    sample = list(islice(remaining, SAMPLE_ROWS))
    heading = heading or find_heading(sample, label)
    width, lines, malformed = len(heading.headers), array("q"), []
    notes = [_skipped(row, "above the table", label) for row in sample[: heading.titles]]
    notes += [_skipped(row, "which holds units", label) for row in sample[heading.titles + 1 : heading.rows]]
    header = sample[heading.titles].cells if heading.has_header else None
    body: Iterator[Row] = chain(sample[heading.rows :], remaining)
    body = _less_footer(body, width, notes, label) if footer else body

    plain = width <= MOST_PLAIN_COLUMNS
    columns = ", ".join(f"nullif(cells[{index + 1}], '') AS c{index}" for index in range(width)) if plain else "cells"
    database.execute(f"CREATE OR REPLACE TABLE {name} AS SELECT {columns} FROM (SELECT []::VARCHAR[] AS cells) LIMIT 0")
    while chunk := list(islice(body, 1 + _CELLS_PER_BATCH // width)):
        batch = []
        for line, cells in chunk:
            if len(cells) < width or (len(cells) > width and any(map(str.strip, cells[width:]))):
                malformed.append(
                    Located(label, line, ",".join(cells), f"{len(cells)} fields where the table has {width}")
                )
            elif cells != header or width == 1:  # a header repeats where files were joined end to end
                batch.append(cells[:width] if len(cells) > width else cells)
                lines.append(line)
        database.register("batch", pa.table({"cells": pa.array(batch, pa.list_(pa.string()))}))
        database.execute(f"INSERT INTO {name} SELECT {columns} FROM batch")
    locate = locator(database, name, label, width, lines)
    return Table(name, label, heading.headers, locate, heading.has_header, malformed, notes)


def _less_footer(rows: Iterator[Row], width: int, notes: list[str], label: str) -> Iterator[Row]:
    last = deque(islice(rows, _MOST_FOOTER_ROWS))
    for row in rows:
        yield last.popleft()
        last.append(row)
    footer: list[Row] = []
    while len(last) > 1 and is_footer(last[-1], width):
        footer.insert(0, last.pop())
    notes += [_skipped(row, "below the table", label) for row in footer]
    yield from last


def _skipped(row: Row, where: str, label: str) -> str:
    return f"Skipped line {row.line:,} of {label}, {where}: {' '.join(row.filled)[:60]!r}."


def locator(database: DuckDBPyConnection, name: str, label: str, width: int, lines: Sequence[int]) -> Locate:
    """For a table whose records are known to be on `lines`."""

    def locate(records: Sequence[int]) -> Iterator[Located]:
        query = f"SELECT rowid, {row_expression(width)} FROM {name} WHERE rowid IN (SELECT unnest($records)) ORDER BY 1"
        for record, cells in database.execute(query, {"records": list(records)}).fetchall() if records else ():
            yield Located(label, lines[record], ",".join(cell or "" for cell in cells))

    return locate
