"""Printing results: as JSON, or as plain tables in which users' text stays text."""

import json
import sys
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any

from tasteflow.reports.wording import describe_data, describe_rows
from tasteflow.text import format_cell, printable, shortened

WIDTH = 100
Row = Mapping[str, Any]


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2, allow_nan=False))


def say(line: str = "") -> None:
    print(printable(line))


def say_wrapped(paragraph: str) -> None:
    print(textwrap.fill(printable(paragraph), WIDTH, break_on_hyphens=False))


def warn(line: str) -> None:
    print(printable(line), file=sys.stderr)


def print_table(rows: Sequence[Row], digits: int = 2, hide: Iterable[str] = (), fit: bool = False) -> None:
    """A column with nothing in it is left out. To `fit`, names are cut short and a reason goes below its row."""
    from tabulate import tabulate

    shown = [name for name in (rows[0] if rows else ()) if name not in hide and not (fit and name == "reason")]
    numeric = {name for name in shown if any(type(row[name]) in (int, float) for row in rows)}
    names = [name for name in shown if name in numeric or any(row[name] for row in rows)]
    sides = ["right" if name in numeric else "left" for name in names]
    cells = [
        {name: format_cell(row[name], max(digits, 3) if name == "score" else digits) for name in names} for row in rows
    ]
    layout = partial(
        tabulate,
        headers={name: printable(name) for name in names},
        tablefmt="plain",
        colalign=sides,
        disable_numparse=True,
    )
    lines = layout(cells).splitlines() if names else []
    if fit and "name" in names and (excess := max(map(len, lines)) - WIDTH) > 0:
        room = max(max(len(row["name"]) for row in cells) - excess, 12)
        lines = layout([row | {"name": shortened(row["name"], room)} for row in cells]).splitlines()
    for line, row in zip(lines, [{}, *rows], strict=False):
        print(line)
        if fit and row.get("reason"):
            print(textwrap.fill(printable(row["reason"]), WIDTH, initial_indent=" " * 8, subsequent_indent=" " * 8))


def print_data(data: dict[str, Any]) -> None:
    unrated = f"; {data['unrated']:,} of the rejected rows were seen but not rated" if data["unrated"] else ""
    if events := data.get("events_file"):
        say(describe_rows(data) + unrated)
        say(f"Events file: {describe_rows(events)}")
        say(f"Together: {describe_data(data)}")
    else:
        say(describe_rows(data) + f" by {data['users']:,} users of {data['items']:,} items{unrated}")
    if data["forgotten"]:
        say(f"{data['forgotten']:,} more rows are those of forgotten users, and were dropped.")
    if roles := data["columns"]:
        say(
            "Columns: "
            + ", ".join(f"{role} = {header}" for role, header in roles.items() if header and role != "aspects")
        )
    low, high = data["scales"][0].values()
    if "events" in data:
        say(f"Read as events, with no ratings. {data['duplicates']:,} of them repeat a user and an item.")
    else:
        say(f"Scale: {low:g} to {high:g}. Aspects: {', '.join(data['aspects']) or 'none'}.")
    for aspect, scale in zip(data["aspects"], data["scales"][1:], strict=True):
        if scale != data["scales"][0]:
            say(f"{aspect} has its own scale, {scale['low']:g} to {scale['high']:g}.")
    for note in data["notes"]:
        say(note)
