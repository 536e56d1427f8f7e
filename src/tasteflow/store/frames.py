"""Reading the Parquet folders that Dask DataFrames were saved to, without Dask."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from tasteflow.kernels.arrays import Arrays
from tasteflow.kernels.partitions import joined
from tasteflow.store.artifacts import Artifact

if TYPE_CHECKING:
    import pyarrow as pa


def read_frame(folder: Path) -> Arrays:
    return joined(read_partitions(folder))


def read_partitions(folder: Path, columns: list[str] | None = None) -> Iterator[Arrays]:
    import pyarrow.parquet as pq

    for path in sorted(folder.glob("*.parquet")):
        table = pq.ParquetFile(path).read(columns)
        yield {name: table[name].to_numpy() for name in table.column_names}


def read_tables(frame: Artifact) -> Iterator["pa.Table"]:
    """A table for each partition, as `as_table` made it. Damage shows at once, and not halfway."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    def read(name: str) -> pa.Table:
        table = pq.ParquetFile(pa.BufferReader(pa.py_buffer(contents.read(name)))).read()
        types = [pa.string() if each == pa.large_string() else each for each in table.schema.types]  # from pandas
        return table.cast(pa.schema(zip(table.column_names, types, strict=True)))

    contents = frame.open()
    contents.verify()
    return map(read, sorted(frame.files))
