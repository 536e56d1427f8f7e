"""From files to a `Table`. A file's format is told by its contents, not by its name."""

from codecs import BOM_UTF8
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import accumulate, pairwise
from pathlib import Path

import pyarrow.parquet as pq
from duckdb import DuckDBPyConnection

from tasteflow.errors import InputError, quoted
from tasteflow.io.columns import names
from tasteflow.io.columns.cells import id_expression
from tasteflow.io.formats.archives import is_workbook, signature, unpack
from tasteflow.io.formats.arrow import load_parquet
from tasteflow.io.formats.table import MOST_PLAIN_COLUMNS, Located, Purpose, Table, require_file
from tasteflow.io.formats.workbook import load_workbook

_PARQUET = b"PAR1"
_MOST_BLANK_BYTES = 100


def load_table(
    database: DuckDBPyConnection, path: Path, scratch: Path, purpose: Purpose, sheet: str | None = None
) -> Table:
    """One file, as the table `source`."""
    require_file(path)
    return _load_unpacked(database, *unpack(path, scratch / "source", purpose), "source", purpose, sheet)


def _load_unpacked(
    database: DuckDBPyConnection, path: Path, label: str, name: str, purpose: Purpose, sheet: str | None
) -> Table:
    if signature(path) == _PARQUET:
        return load_parquet(database, path, name, label)
    if is_workbook(path):
        return load_workbook(database, path, name, label, sheet, footer=purpose != "list")
    from tasteflow.io.formats.delimited import load_text  # its two detectors are slow to import

    return load_text(database, path, name, label, purpose)


def load_tables(
    database: DuckDBPyConnection,
    paths: Sequence[Path],
    scratch: Path,
    purpose: Purpose = "ratings",
    sheet: str | None = None,
    partitions: Sequence[Mapping[str, str | None]] = (),
) -> Table:
    """Files with the same columns, in any order, as the one table `source`. Each may have `partitions` to add."""
    if len(paths) == 1 and not any(partitions):
        return load_table(database, paths[0], scratch, purpose, sheet)
    tables = list(_load_parts(database, paths, scratch, purpose, sheet, partitions or [{}] * len(paths)))
    if not tables:
        raise InputError(f"{paths[0].name} is empty, and so is every other part.")
    for number, table in enumerate(tables):
        into = "INSERT INTO source" if number else "CREATE OR REPLACE TABLE source AS"
        database.execute(f"{into} SELECT {_columns_like(database, table, tables[0])} FROM {table.name}")
    starts = [0, *accumulate(len(database.table(table.name)) for table in tables)]

    def locate(records: Sequence[int]) -> Iterator[Located]:
        for table, (start, stop) in zip(tables, pairwise(starts), strict=True):
            yield from table.locate([record - start for record in records if start <= record < stop])

    return replace(
        tables[0],
        name="source",
        label=tables[0].label + f" and {len(paths) - 1} more" * (len(paths) > 1),
        locate=locate,
        malformed=[row for table in tables for row in table.malformed],
        notes=[note for table in tables for note in table.notes][:20],
    )


def _columns_like(database: DuckDBPyConnection, table: Table, first: Table) -> str:
    """The SQL that selects a part's cells in the order of the first part's."""
    same, wide = table.headers == first.headers, len(first.headers) > MOST_PLAIN_COLUMNS
    if not same and (wide or sorted(table.headers) != sorted(first.headers)):
        odd = quoted(sorted(set(table.headers) ^ set(first.headers))) or "their order"
        raise InputError(f"{table.label} and {first.label} have different columns: {odd}.")
    if wide:
        return "cells"
    # One file may have its IDs as 1.0 and the next as 1, so that is settled before they are joined.
    ids = {*names.candidates("user", table.headers), *names.candidates("item", table.headers)}
    columns = []
    for index, header in enumerate(first.headers):
        cell = table.cell(index) if same else table.column(header)
        columns.append(f"{id_expression(database, table.name, cell, header) if header in ids else cell} AS c{index}")
    return ", ".join(columns)


def _load_parts(
    database: DuckDBPyConnection,
    paths: Sequence[Path],
    scratch: Path,
    purpose: Purpose,
    sheet: str | None,
    partitions: Sequence[Mapping[str, str | None]],
) -> Iterator[Table]:
    """A part with a header and no rows is loaded like any other, so that a stray note is not taken for one."""
    for number, path in enumerate(paths):
        name = f"part_{number}"
        require_file(path)
        unpacked, label = unpack(path, scratch / name, purpose)
        if not _is_blank(unpacked):
            table = _load_unpacked(database, unpacked, label, name, purpose, sheet)
            for header, value in partitions[number].items():
                if header not in table.headers and table.has_header and len(table.headers) < MOST_PLAIN_COLUMNS:
                    column = table.cell(len(table.headers))
                    database.execute(
                        f"ALTER TABLE {name} ADD {column} VARCHAR; UPDATE {name} SET {column} = $1", [value]
                    )
                    table = replace(table, headers=[*table.headers, header])
            yield table


def _is_blank(path: Path) -> bool:
    """What libraries write for a table with no rows and no columns."""
    if signature(path) == _PARQUET:
        with suppress(OSError, ValueError), path.open("rb") as file:  # a damaged one is refused on loading
            return bool(pq.read_metadata(file).num_rows == 0)
    return path.stat().st_size < _MOST_BLANK_BYTES and not path.read_bytes().removeprefix(BOM_UTF8).strip(b'" \r\n')
