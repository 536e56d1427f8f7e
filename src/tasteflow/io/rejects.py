"""The rows that were not used: which they are, whether they are too many, and the file that lists them."""

import csv
import shlex
from collections import Counter, defaultdict
from pathlib import Path

from duckdb import DuckDBPyConnection

from tasteflow.errors import InputError, UnclearInput
from tasteflow.io.formats.table import Located, Table
from tasteflow.text import spreadsheet_safe

UNRATED = "seen but not rated"


def find_rejects(database: DuckDBPyConnection, table: Table) -> list[Located]:
    """The rows that `cleaned` gives a reason for, and those that never reached it."""
    reasons = defaultdict(list)
    query = "SELECT record, cell, reason FROM cleaned WHERE reason IS NOT NULL ORDER BY record, cell"
    for record, cell, reason in database.sql(query).fetchall():
        reasons[record].append(f"{table.headers[cell - 1]}: {reason}" if cell else reason)
    located = zip(table.locate(list(reasons)), reasons.values(), strict=True)
    rejects = [row._replace(reason=reason) for row, own in located for reason in own]
    return sorted(rejects + table.malformed, key=lambda reject: (reject.file, reject.line))


def require_usable(label: str, accepted: int, rejects: list[Located], most: float, text: str = "") -> None:
    """Rows that say "seen but not rated" are no fault. One bad row never fails a file, however small.

    `text` is the commonest of the ratings that are no numbers.
    """
    faults = [reject for reject in rejects if reject.reason != UNRATED]
    share = len(faults) / max(accepted + len(rejects), 1)
    if accepted and (share <= most or (len(faults) == 1 and most)):
        return
    common = [reason for reason, _ in Counter(reject.reason for reject in faults or rejects).most_common(3)]
    examples = [next(reject for reject in rejects if reject.reason == reason) for reason in common]
    examples = (examples + [reject for reject in faults[:6] if reject not in examples])[:3]
    shown = "; ".join(f"line {reject.line:,}, {reject.reason}: {reject.text[:60]!r}" for reject in examples)
    problem = f"{share:.1%} of the rows of {label} cannot be used, and --max-rejected is {most:g}. Such as {shown}."
    if not accepted:
        raise InputError(f"{label} has no usable ratings" + (f": {shown}." if shown else "."))
    if common[0] != "no overall rating" and not (text and common[0].endswith("is not a number")):
        raise InputError(problem)
    marker = "" if common[0] == "no overall rating" else text[:60]
    advice = f"If {repr(marker) if marker else 'a blank'} means not rated, give --missing {shlex.quote(marker)}."
    raise UnclearInput(problem, advice, "Mend those rows, or leave them out.")


def write_rejects(path: Path, rejects: list[Located]) -> None:
    with path.open("w", encoding="utf-8", newline="") as out:
        writer = csv.writer(out)
        writer.writerow(["line", "reason", "row", "file"])
        for file, line, text, reason in rejects:
            writer.writerow([line, *map(spreadsheet_safe, (reason, text[:1000], file))])
