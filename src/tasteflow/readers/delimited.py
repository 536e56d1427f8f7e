"""CSV files.

DuckDB's auto-detection silently merges IDs and drops rows, so it is told the dialect and reads
every cell as text.
"""

import csv
import glob
import gzip
import io
import shutil
import zlib
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from duckdb import DuckDBPyConnection

from tasteflow.errors import InputError
from tasteflow.readers.table import Located, Table

_READ = """
    CREATE OR REPLACE TABLE {name} AS FROM read_csv(
        $path, auto_detect = false, header = true, columns = $columns, delim = ',', quote = '"', escape = '"',
        comment = '', hive_partitioning = false, store_rejects = true,
        rejects_table = '{name}_rejects', rejects_scan = '{name}_scans'
    )
"""


def load_delimited(database: DuckDBPyConnection, path: Path, name: str, scratch: Path) -> Table:
    copy = scratch / f"{name}.csv"
    _copy_as_utf8(path, copy)
    headers = [cell.strip() for cell in next(_records(copy, path.name), (0, []))[1]]
    if not headers:
        raise InputError(f"{path} is empty.")
    columns = {f"c{index}": "VARCHAR" for index in range(len(headers))}
    database.execute(_READ.format(name=name), {"path": glob.escape(str(copy)), "columns": columns})
    malformed = bool(database.sql(f"FROM {name}_rejects LIMIT 1").fetchall())
    size = len(database.table(name))
    return Table(name, path.name, headers, malformed, partial(_locate, copy, path.name, len(headers), size))


def _copy_as_utf8(path: Path, copy: Path) -> None:
    with path.open("rb") as raw, copy.open("w", encoding="utf-8", newline="") as target:
        try:
            stream = gzip.GzipFile(fileobj=raw) if path.suffix == ".gz" else raw
            shutil.copyfileobj(io.TextIOWrapper(stream, encoding="utf-8-sig"), target, 1 << 20)
        except UnicodeDecodeError:
            raise InputError(f"{path} is not UTF-8 text. Save it as CSV in UTF-8, or as Parquet.") from None
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise InputError(f"{path} is cut short or damaged: {error}.") from None


def _records(copy: Path, label: str) -> Iterator[tuple[int, list[str]]]:
    """Each record that is not blank, with the line that it starts on."""
    csv.field_size_limit(2_000_000)
    with copy.open(encoding="utf-8", newline="") as file:
        reader, line = csv.reader(file, strict=True), 1
        try:
            for cells in reader:
                if cells:
                    yield line, cells
                line = reader.line_num + 1
        except csv.Error:
            raise InputError(f"Line {line:,} of {label} has a quote that is not closed, or text after one.") from None


def _locate(copy: Path, label: str, width: int, size: int, records: Sequence[int]) -> Iterator[Located]:
    """DuckDB does not tell which line a row came from, so the file is read again when some are rejected."""
    wanted, record = set(records), -1
    for line, cells in _records(copy, label):
        if len(cells) < width or any(cells[width:]):
            yield Located(None, line, ",".join(cells), f"{len(cells)} fields where the header has {width}")
            continue
        if record in wanted:
            yield Located(record, line, ",".join(cells))
        record += 1
    if record != size:
        raise InputError(f"The quotes in {label} can be read in two ways, as {record:,} rows or as {size:,}.")
