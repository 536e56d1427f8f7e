"""Tables whose columns already have types: Parquet files and DataFrames."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.parquet as pq
from duckdb import DuckDBPyConnection

from tasteflow.errors import InputError
from tasteflow.readers.table import Located, Table
from tasteflow.text import as_id

if TYPE_CHECKING:
    import pandas as pd

# pandas turns whole numbers into floats beside a blank, and 42.0 must stay the ID "42".
_FLOAT_AS_TEXT = """
    CASE WHEN isnan({0}) THEN NULL
    WHEN {0} = trunc({0}) AND abs({0}) < 1e18 THEN {0}::BIGINT::VARCHAR ELSE {0}::VARCHAR END
"""


def load_parquet(database: DuckDBPyConnection, path: Path, name: str) -> Table:
    try:
        with path.open("rb") as file:
            return load_arrow(database, pq.ParquetFile(file).read(), name, path.name)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path} is cut short or damaged: {error}") from None


def load_arrow(database: DuckDBPyConnection, source: pa.Table, name: str, label: str) -> Table:
    source = source.drop_columns([header for header in source.column_names if header.startswith("__index_level_")])
    headers = [header.strip() for header in source.column_names]
    if not headers:
        raise InputError(f"{label} has no columns.")
    columns = [f"c{index}" for index in range(len(headers))]
    cells = [
        (_FLOAT_AS_TEXT if pa.types.is_floating(kind) else "{0}::VARCHAR").format(column) + f" AS {column}"
        for column, kind in zip(columns, source.schema.types, strict=True)
    ]
    database.register("typed", source.rename_columns(columns))
    database.execute(f"CREATE OR REPLACE TABLE {name} AS SELECT {', '.join(cells)} FROM typed")
    database.unregister("typed")
    return Table(name, label, headers, False, partial(_locate, database, name), from_text=False)


def _locate(database: DuckDBPyConnection, name: str, records: Sequence[int]) -> Iterator[Located]:
    """These tables have no lines, so rows are counted from 1."""
    query = f"SELECT rowid, * FROM {name} WHERE rowid IN (SELECT unnest($records)) ORDER BY rowid"
    for record, *cells in database.execute(query, {"records": list(records)}).fetchall():
        yield Located(record, record + 1, ",".join(cell or "" for cell in cells))


def save_frame(frame: "pd.DataFrame", path: Path) -> None:
    with path.open("wb") as file:
        pq.write_table(frame_as_arrow(frame), file)


def frame_as_arrow(frame: "pd.DataFrame") -> pa.Table:
    """Its index is kept if it is named, or holds more than row numbers."""
    if any(frame.index.names) or frame.index.dtype.kind not in "iu":
        frame = frame.reset_index(allow_duplicates=True)
    columns = [
        pa.array(column.map(as_id, na_action="ignore") if column.dtype == object else column)
        for _, column in frame.items()
    ]
    return pa.table(columns, names=[as_id(header) for header in frame.columns])
