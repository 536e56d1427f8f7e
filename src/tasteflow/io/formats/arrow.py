"""Tables whose columns already have types: Parquet files and DataFrames."""

import re
from collections.abc import Iterable
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from duckdb import DuckDBPyConnection

from tasteflow.errors import InputError
from tasteflow.io.formats import limits
from tasteflow.io.formats.grid import Heading, Row, load_rows, locator
from tasteflow.io.formats.table import MOST_PLAIN_COLUMNS, Table
from tasteflow.text import as_id

_ROWS_AT_ONCE = 8 * 122_880
"""Whole row groups of DuckDB's, which its threads share out."""
# pandas turns whole numbers into floats beside a blank, and 42.0 must stay the ID "42".
_FLOAT_AS_TEXT = """
    CASE WHEN isnan({0}) THEN NULL
    WHEN {0} = trunc({0}) AND abs({0}) < 1e18 THEN {0}::BIGINT::VARCHAR ELSE {0}::VARCHAR END
"""


def load_parquet(database: DuckDBPyConnection, path: Path, name: str, label: str) -> Table:
    try:
        with path.open("rb") as file:
            parquet = pq.ParquetFile(file, pre_buffer=False)  # or it keeps all that it has read
            rest = parquet.iter_batches(_ROWS_AT_ONCE)
            return load_arrow(database, parquet.schema_arrow.empty_table(), name, label, rest)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{label} is cut short or damaged: {str(error).splitlines()[0]}") from None


def load_arrow(
    database: DuckDBPyConnection, source: pa.Table, name: str, label: str, rest: Iterable[pa.RecordBatch] = ()
) -> Table:
    """The rows of `source` and then of `rest`. They have no lines, so they are counted from 1."""
    schema = pa.schema([each.with_type(_plain_type(each.type)) for each in source.flatten().schema])
    parts = (pa.table(part).flatten().cast(schema) for part in chain([source], rest))
    headers = [re.sub(r"^__index_level_\d+__$", "", header).strip() for header in schema.names]
    if not 0 < len(headers) <= limits.COLUMNS:
        raise InputError(f"{label} has {len(headers):,} columns; it must have from 1 to {limits.COLUMNS:,}.")
    if len(headers) > MOST_PLAIN_COLUMNS:
        texts = ([column.cast(pa.string()).fill_null("").to_pylist() for column in part.columns] for part in parts)
        cells = (row for columns in texts for row in zip(*columns, strict=True))
        rows = (Row(line, list(row)) for line, row in enumerate(cells, 1))
        return replace(
            load_rows(database, rows, name, label, Heading(headers, 0, False), footer=False), has_header=True
        )
    columns = [f"c{index}" for index in range(len(headers))]
    selected = [
        f"{_as_text(kind).format(column)} AS {column}" for column, kind in zip(columns, schema.types, strict=True)
    ]
    for number, part in enumerate(parts):
        database.register("typed", part.rename_columns(columns))
        into = f"INSERT INTO {name}" if number else f"CREATE OR REPLACE TABLE {name} AS"
        database.execute(f"{into} SELECT {', '.join(selected)} FROM typed")
    database.unregister("typed")
    lines = range(1, len(database.table(name)) + 1)
    return Table(name, label, headers, locator(database, name, label, len(headers), lines))


def _plain_type(kind: pa.DataType) -> pa.DataType:
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return pa.float32() if pa.types.is_float16(kind) else kind


def _as_text(kind: pa.DataType) -> str:
    if pa.types.is_floating(kind):
        return _FLOAT_AS_TEXT
    if pa.types.is_boolean(kind):
        return "{0}::INTEGER::VARCHAR"
    return "array_to_string({0}, '|')" if pa.types.is_list(kind) or pa.types.is_large_list(kind) else "{0}::VARCHAR"


def save_frame(frame: pd.DataFrame, path: Path) -> None:
    with path.open("wb") as file:
        pq.write_table(frame_as_arrow(frame), file)


def frame_as_arrow(frame: pd.DataFrame) -> pa.Table:
    """Its index is kept if it is named, holds more than row numbers, or goes with numbered columns."""
    if any(frame.index.names) or frame.index.dtype.kind not in "iu" or frame.columns.dtype.kind in "iu":
        frame = frame.reset_index(allow_duplicates=True)
    columns = [_as_array(column) for _, column in frame.items()]
    return pa.table(columns, names=[as_id(header) for header in frame.columns])


def _as_array(column: pd.Series[Any]) -> pa.Array:
    """Arrow has no sparse type, and would store a period as a bare number."""
    if isinstance(column.dtype, pd.SparseDtype | pd.CategoricalDtype):
        column = pd.Series(column.to_numpy())
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.start_time
    return pa.array(column.map(as_id, na_action="ignore") if column.dtype == object else column)
