"""Results as rows, and as Parquet or CSV files."""

import warnings
from collections.abc import Iterable, Mapping
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tasteflow.arrays import Arrays
from tasteflow.errors import InputError, InputWarning
from tasteflow.store.files import replacing
from tasteflow.text import FORMULA_START, PLAIN_NUMBER, spreadsheet_safe

if TYPE_CHECKING:
    import pyarrow as pa

_CHANGED_IDS = (
    "Some IDs start with =, +, - or @, so in CSV they have an apostrophe before them, or a spreadsheet would run "
    "them. For a program to read, write Parquet."
)


def rows_of(columns: Arrays) -> list[dict[str, Any]]:
    """With None for NaN, as JSON needs."""
    cells = [[None if cell != cell else cell for cell in values.tolist()] for values in columns.values()]
    return [dict(zip(columns, row, strict=True)) for row in zip(*cells, strict=True)]


def as_table(columns: Arrays) -> "pa.Table":
    import pyarrow as pa

    return pa.table(
        {
            name: pa.array(values, pa.string() if values.dtype == object else None, from_pandas=True)
            for name, values in columns.items()
        }
    )


def require_not_input(path: Path, config: Mapping[str, Any], *inputs: object) -> None:
    """`export ratings.csv` is an easy slip, as `train` takes its file in the same place."""
    given = [*(config["data"].get(key) for key in ("source", "items", "test")), *inputs]
    for each in given:
        if isinstance(each, str | Path) and path.exists() and path.resolve().is_relative_to(Path(each).resolve()):
            raise InputError(f"{path} is an input, and would be lost. Name another file to write.")


def write_tables(path: Path, tables: Iterable["pa.Table"]) -> int:
    """Write them as one file, which appears whole or not at all. Returns the number of rows."""
    import pyarrow as pa
    import pyarrow.csv
    import pyarrow.parquet

    name = path.name.lower()
    if not name.endswith((".parquet", ".csv", ".csv.gz")):
        raise InputError(f"Cannot tell how to write {path.name}: end its name in .parquet, .csv or .csv.gz.")
    is_csv, rows = not name.endswith(".parquet"), 0
    with (
        replacing(path) as draft,
        pa.output_stream(draft, "gzip" if name.endswith(".gz") else None) as stream,
    ):
        remaining = iter(tables)
        remaining = map(_for_spreadsheet, remaining) if is_csv else remaining
        first = next(remaining)
        with (pyarrow.csv.CSVWriter if is_csv else pyarrow.parquet.ParquetWriter)(stream, first.schema) as writer:
            for table in chain([first], remaining):
                writer.write_table(table)
                rows += len(table)
    return rows


def _for_spreadsheet(table: "pa.Table") -> "pa.Table":
    """Text that a spreadsheet would run gets an apostrophe before it."""
    import pyarrow as pa
    import pyarrow.compute as pc

    for index, field in enumerate(table.schema):
        if field.type == pa.string():
            cells = table[index]
            risky = pc.and_not(
                pc.match_substring_regex(cells, FORMULA_START), pc.match_substring_regex(cells, PLAIN_NUMBER)
            )
            if field.name in ("user", "item", "other") and pc.any(risky).as_py():
                warnings.warn(_CHANGED_IDS, InputWarning, stacklevel=2)
            table = table.set_column(
                index, field, pc.if_else(risky, pc.binary_join_element_wise("'", cells, ""), cells)
            )
    return table.rename_columns([spreadsheet_safe(name) for name in table.column_names])
