"""The rejects file: every row that was not used, with its line and the reason."""

import csv
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from duckdb import DuckDBPyConnection

from tasteflow.io.formats.table import Table
from tasteflow.text import spreadsheet_safe


class Reject(NamedTuple):
    line: int
    reason: str
    row: str
    file: str


def find_rejects(database: DuckDBPyConnection, table: Table) -> list[Reject]:
    """The rows that `cleaned` gives a reason for, and those that never reached it."""
    reasons = defaultdict(list)
    query = "SELECT record, cell, reason FROM cleaned WHERE reason IS NOT NULL ORDER BY record, cell"
    for record, cell, reason in database.sql(query).fetchall():
        reasons[record].append(f"{table.headers[cell - 1]}: {reason}" if cell else reason)
    located = [(found, reason) for found in table.locate(list(reasons)) for reason in reasons[found.record]]
    located += [(found, str(found.reason)) for found in table.malformed]
    rejects = [Reject(found.line, reason, found.text[:1000], found.file or table.label) for found, reason in located]
    return sorted(rejects, key=lambda reject: (reject.file, reject.line))


def write_rejects(path: Path, rejects: list[Reject]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(Reject._fields)
        writer.writerows((line, *map(spreadsheet_safe, texts)) for line, *texts in rejects)
