"""Text files: delimited ones here, and JSON in `records`.

DuckDB's auto-detection silently merges IDs and drops rows, so it is never used. A tidy file is read by
DuckDB, strictly and all as text. Any other goes row by row through `grid`, several times slower.
"""

import csv
import glob
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path

import duckdb
from bs4.dammit import UnicodeDammit
from clevercsv import Detector
from duckdb import DuckDBPyConnection

from tasteflow.errors import InputError
from tasteflow.io.columns import names
from tasteflow.io.formats import limits, movielens
from tasteflow.io.formats.grid import SAMPLE_ROWS, Heading, Row, find_heading, is_footer, load_rows
from tasteflow.io.formats.records import load_json_array, load_json_lines
from tasteflow.io.formats.table import MOST_PLAIN_COLUMNS, Located, Purpose, Table

_BINARY = re.compile(r"[\x00-\x08\x0e-\x19]")
_HIGH_BYTE = re.compile(rb"[\x80-\xff]")
_UTF8_LETTER = re.compile(rb"[\xc2-\xc5\xce-\xd1][\x80-\xbf]|[\xe2-\xed][\x80-\xbf]{2}")
_MIXED = "is cut short, or mixes text encodings. Save it as UTF-8."
_CHUNK = 1 << 20
_BUFFER = 64_000_000
"""With less, each thread fills under a row group at a time, and DuckDB copies those again to join them."""
_READ = """
    CREATE OR REPLACE TABLE {name} AS FROM read_csv(
        $path, auto_detect = false, header = $header, columns = $columns, delim = $delimiter, quote = $quote,
        escape = $quote, comment = '', hive_partitioning = false, compression = 'none', max_line_size = {most},
        buffer_size = $buffer
    )
"""


@dataclass(frozen=True)
class _Text:
    path: Path
    label: str
    encoding: str
    delimiter: str = ","
    escape: str | None = None

    def lines(self) -> Iterator[str]:
        with self.path.open(encoding=self.encoding) as file:
            try:
                for number, line in enumerate(iter(partial(file.readline, limits.LINE_LENGTH + 1), ""), 1):
                    if len(line) > limits.LINE_LENGTH:
                        raise InputError(
                            f"Line {number:,} of {self.label} is over the limit of {limits.LINE_LENGTH:,} characters."
                        )
                    if "\0" in line:
                        raise InputError(f"{self.label} is damaged, or is not a table: line {number:,} is not text.")
                    yield line.lstrip("\ufeff").rstrip("\x1a")
            except UnicodeError:
                raise InputError(f"{self.label} {_MIXED}") from None

    def rows(self) -> Iterator[Row]:
        lines: Iterable[str] = self.lines()
        if self.delimiter == "::":
            yield from (Row(number, line.rstrip("\n").split("::")) for number, line in enumerate(lines, 1))
            return
        if self.delimiter == " ":
            lines = (line.strip(" \n") + "\n" for line in lines)
        csv.field_size_limit(max(csv.field_size_limit(), limits.LINE_LENGTH))
        reader = csv.reader(lines, delimiter=self.delimiter, escapechar=self.escape, skipinitialspace=True, strict=True)
        line = 1
        try:
            for cells in reader:
                yield Row(line, cells)
                line = reader.line_num + 1
        except csv.Error:
            raise InputError(
                f"Line {line:,} of {self.label} has a quote that is not closed, or text after one."
            ) from None


def load_text(database: DuckDBPyConnection, path: Path, name: str, label: str, purpose: Purpose) -> Table:
    text = _Text(path, label, _encoding(path, label))
    if table := load_json_array(database, path, text.encoding, name, label):
        return table
    head = list(islice((line for line in text.lines() if line.strip()), SAMPLE_ROWS))
    if len(_BINARY.findall("".join(head))) > len(head) // 10:
        raise InputError(f"{label} is not a table. tasteflow reads CSV, TSV, JSON Lines, Parquet and Excel files.")
    if head and re.match(r'\s*\{\s*"', head[0]):
        return load_json_lines(database, text.lines, name, label)
    if head and re.match(r"\s*(\[\s*(\{|$)|\{\s*$|<[!?a-z])", head[0], re.IGNORECASE):
        raise InputError(
            f"{label} is a JSON, XML or HTML document, and no list of objects. Save it as CSV, or as JSON Lines."
        )
    text = _with_dialect(text, head, purpose)
    sample = list(islice((row for row in text.rows() if row.filled), SAMPLE_ROWS))
    heading = find_heading(sample, label)
    if not heading.has_header and len(movielens.HEADERS.get(label, ())) == len(heading.headers):
        heading = Heading(movielens.HEADERS[label], 0, False)
    _require_whole(text, len(heading.headers))
    # In a list, a last row with an ID alone is one more ID.
    tidy = _load_tidy(database, text, name, heading, sample)
    return tidy or load_rows(database, text.rows(), name, label, heading, footer=purpose != "list")


def _encoding(path: Path, label: str) -> str:
    """As told by the first part of the file that is not plain ASCII."""
    with path.open("rb") as file:
        chunks = iter(partial(file.read, _CHUNK), b"")
        telling = next((chunk for chunk in chunks if not chunk.isascii()), b"plain")
        telling += b"" if b"\0" in telling else file.readline(_CHUNK)
    encoding = UnicodeDammit(telling, user_encodings=["utf-8", "windows-1252", "latin-1"]).original_encoding or "utf-8"
    # UTF-8 with a stray byte passes for Windows-1252, in which every accent would be garbled.
    if not encoding.startswith("utf") and 10 * len(_UTF8_LETTER.findall(telling)) > len(_HIGH_BYTE.findall(telling)):
        raise InputError(f"{label} {_MIXED}")
    return encoding


def _with_dialect(text: _Text, head: Sequence[str], purpose: Purpose) -> _Text:
    # The detector knows only delimiters of one character.
    if sum("::" in line for line in head) > 0.7 * len(head):
        return replace(text, delimiter="::")
    # A list of names has spaces in it, and one column.
    delimiters = [",", ";", "\t", "|"] + [" "] * (purpose == "ratings")
    sample = "".join(line if len(line) < 2_000 else line[:2_000].replace('"', "") + "\n" for line in head[:40])
    dialect = Detector().detect(re.sub(r" +", " ", sample), delimiters, method="consistency") if sample else None
    escape = "\\" if dialect and dialect.escapechar == "\\" else None
    return replace(text, delimiter=(dialect and dialect.delimiter) or ",", escape=escape)


def _require_whole(text: _Text, width: int) -> None:
    """A last row that lacks both fields and a line end was cut off, and so were any after it."""
    with text.path.open("rb") as file:
        file.seek(max(0, text.path.stat().st_size - 4096) // 2 * 2)
        last = re.split(r"[\r\n]", file.read().decode(text.encoding, "ignore"))[-1].strip("\x1a ")
    cells = last.split(text.delimiter)
    remark = names.is_summary(cells[0]) or re.search(r"[ :]|^\W", cells[0]) or (len(cells) == 1 and last.isalpha())
    if last and len(last) < 2_000 and len(cells) < width and not remark and last.count('"') % 2 == 0:
        raise InputError(f"{text.label} is cut short: it ends in the middle of the row {last[:60]!r}.")


def _load_tidy(
    database: DuckDBPyConnection, text: _Text, name: str, heading: Heading, sample: Sequence[Row]
) -> Table | None:
    """None if the file is not tidy. Small ones are not tried, so that they all take one path."""
    width = len(heading.headers)
    plain = (
        text.encoding == "utf-8"
        and not text.escape
        and heading.rows == heading.has_header
        and 1 < width <= MOST_PLAIN_COLUMNS
    )
    if not plain or len(sample) < SAMPLE_ROWS or len(sample[0].cells) != width:
        return None
    parameters = {
        "path": glob.escape(str(text.path)),
        "buffer": min(_BUFFER, text.path.stat().st_size + 2 * limits.LINE_LENGTH),
        "header": heading.has_header,
        "columns": {f"c{index}": "VARCHAR" for index in range(width)},
        "delimiter": text.delimiter,
        "quote": "" if text.delimiter == "::" else '"',
    }
    try:
        database.execute(_READ.format(name=name, most=limits.LINE_LENGTH), parameters)
    except duckdb.InvalidInputException, duckdb.NotImplementedException:
        return None
    # A blank row, a remark, a second header, or a space before a quote.
    blank = " AND ".join(f"coalesce(c{index}, ' ') <= ' '" for index in range(1, min(width, 3)))
    odd = f"({blank}) OR (c0 = $first AND c1 = $second) OR c1 LIKE ' %'"
    first, second = sample[0].cells[:2] if heading.has_header else ("", "")
    if database.execute(f"FROM {name} WHERE {odd} LIMIT 1", {"first": first, "second": second}).fetchall():
        return None
    [last] = database.sql(f"FROM {name} WHERE rowid = {len(database.table(name)) - 1}").fetchall()
    if is_footer(Row(0, [cell or "" for cell in last]), width):
        return None

    def locate(records: Sequence[int]) -> Iterator[Located]:
        """DuckDB does not tell which line a row came from, so the file is read again, as far as needed."""
        rows, passed = (row for row in text.rows() if len(row.cells) > 1), -heading.rows
        for record in records:
            row = next(islice(rows, record - passed, None))
            passed = record + 1
            yield Located(text.label, row.line, ",".join(row.cells))

    return Table(name, text.label, heading.headers, locate, heading.has_header)
