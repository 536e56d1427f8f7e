"""JSON Lines, and a JSON array of objects. Numbers stay as written, so that a long ID keeps its digits."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from duckdb import DuckDBPyConnection

from tasteflow.errors import InputError
from tasteflow.io.formats import limits
from tasteflow.io.formats.grid import Heading, Row, load_rows
from tasteflow.io.formats.table import Located, Table

_ARRAY = re.compile(r'\s*(\{\s*"[^"]*"\s*:\s*)?\[\s*\{')
"""It may be an object's first value."""
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str)


def load_json_array(database: DuckDBPyConnection, path: Path, encoding: str, name: str, label: str) -> Table | None:
    """None if the file is none. Its objects are counted from 1, in place of lines."""
    with path.open(encoding=encoding, errors="replace") as file:
        start = file.read(limits.LINE_LENGTH + 2).lstrip("\ufeff")
    if not _ARRAY.match(start) or re.match(r"\s*\{.*\}\s*\n\{", start):  # the second is JSON Lines
        return None
    if path.stat().st_size > limits.JSON_BYTES:
        raise InputError(f"{label} is over the limit for a JSON array, {limits.JSON_BYTES >> 20} MB. Save it as CSV.")
    try:
        document = _DECODER.decode(path.read_text(encoding).lstrip("\ufeff"))
        values = document.values() if isinstance(document, dict) else [document]
        objects, *others = (value for value in values if isinstance(value, list) and value)
        records = [dict(_flattened(each)) for each in objects]
    except ValueError, AttributeError, RecursionError:
        raise InputError(f"{label} is cut short or damaged: it starts as a JSON array of objects.") from None
    if others:
        raise InputError(f"{label} is a JSON document with several arrays. Save the one that holds the rows by itself.")
    return _load(database, lambda: enumerate(records, 1), name, label)


def load_json_lines(database: DuckDBPyConnection, lines: Callable[[], Iterator[str]], name: str, label: str) -> Table:
    malformed: list[Located] = []

    def records() -> Iterator[tuple[int, dict[str, str]]]:
        malformed.clear()
        for number, line in enumerate(lines(), 1):
            try:
                if line.strip():
                    yield number, dict(_flattened(_DECODER.decode(line)))
            except ValueError, AttributeError, RecursionError:
                if not line.endswith("\n"):
                    raise InputError(f"{label} is cut short: line {number:,} ends in the middle.") from None
                malformed.append(Located(label, number, line.strip(), "text that is not a JSON object"))

    return replace(_load(database, records, name, label), malformed=malformed)


def _load(
    database: DuckDBPyConnection, records: Callable[[], Iterator[tuple[int, dict[str, str]]]], name: str, label: str
) -> Table:
    headers = list({key: None for _, record in records() for key in record})
    if not 0 < len(headers) <= limits.COLUMNS:
        raise InputError(f"{label} has {len(headers):,} different keys; it must have from 1 to {limits.COLUMNS:,}.")
    rows = (Row(number, [record.get(key, "") for key in headers]) for number, record in records())
    return replace(load_rows(database, rows, name, label, Heading(headers, 0, False), footer=False), has_header=True)


def _flattened(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """Nested objects become columns."""
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            cell = "|".join(map(str, value)) if isinstance(value, list) else "" if value is None else str(value)
            yield prefix + key, cell.encode(errors="replace").decode()  # JSON may hold half of a character
