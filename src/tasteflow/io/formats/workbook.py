"""Excel workbooks."""

import re
import zipfile
from collections.abc import Iterator
from functools import reduce
from itertools import islice
from pathlib import Path

import fastexcel
from duckdb import DuckDBPyConnection

from tasteflow.errors import InputError, UnclearInput, quoted, unknown
from tasteflow.io.columns import names
from tasteflow.io.formats import limits
from tasteflow.io.formats.grid import SAMPLE_ROWS, Row, load_rows
from tasteflow.io.formats.table import Table

_EXTENT = re.compile(rb'<(?:\w+:)?dimension ref="(?:\w+:)?([A-Z]+)(\d+)"')


def load_workbook(
    database: DuckDBPyConnection, path: Path, name: str, label: str, sheet: str | None, footer: bool
) -> Table:
    _refuse_if_too_large(path, label)
    try:
        workbook = fastexcel.read_excel(path.read_bytes())
        if sheet is not None and sheet not in workbook.sheet_names:
            raise unknown("sheet", sheet, workbook.sheet_names)
        loaded = [
            workbook.load_sheet(title, header_row=None, skip_rows=0, dtypes="string")
            for title in ([sheet] if sheet else workbook.sheet_names)
        ]
        return load_rows(database, _rows(_choose(loaded, label)), name, label, footer=footer)
    except fastexcel.FastExcelError as error:
        raise InputError(f"{label} is damaged, or has a password: {str(error).splitlines()[0]}.") from None


def _choose(sheets: list[fastexcel.ExcelSheet], label: str) -> fastexcel.ExcelSheet:
    """The only one that could hold a table, or else the only one with the usual headers."""
    tables = [sheet for sheet in sheets if sheet.visible == "visible" and sheet.height > 1 and sheet.width > 1]
    if len(tables) < 2:
        return (tables or sheets)[0]
    headed = [sheet for sheet in tables if _has_header(sheet)]
    if len(headed) != 1:
        titles = quoted(sheet.name for sheet in tables)
        raise UnclearInput(f"{label} has tables on the sheets {titles}.", "Choose with --sheet.", "Save one by itself.")
    return headed[0]


def _has_header(sheet: fastexcel.ExcelSheet) -> bool:
    return any(names.roles_named(row.filled) for row in islice(_rows(sheet), SAMPLE_ROWS))


def _rows(sheet: fastexcel.ExcelSheet) -> Iterator[Row]:
    cells = sheet.to_arrow()
    for start in range(0, len(cells), 1_000):
        columns = [column.fill_null("").to_pylist() for column in cells.slice(start, 1_000).columns]
        yield from (Row(line, list(row)) for line, row in enumerate(zip(*columns, strict=True), start + 1))


def _refuse_if_too_large(path: Path, label: str) -> None:
    """The reader holds every cell up to the last one used, so one stray far corner would exhaust memory."""
    size, cells = path.stat().st_size, 0
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
            for member in archive.namelist():
                if "worksheets/" in member and (extent := _EXTENT.search(archive.open(member).read(4096))):
                    columns = reduce(lambda total, letter: 26 * total + letter - 64, extent[1], 0)
                    cells = max(cells, columns * int(extent[2]))
    if size > limits.WORKBOOK_BYTES or cells > limits.WORKBOOK_CELLS:
        raise InputError(
            f"{label} is over the limit for a workbook: {limits.WORKBOOK_BYTES >> 30} GB unpacked, "
            f"and {limits.WORKBOOK_CELLS:,} cells on a sheet. Save it as CSV."
        )
