"""Reading the Parquet folders that Dask DataFrames were saved to, without Dask."""

from pathlib import Path

from tasteflow.kernels.arrays import Arrays


def read_frame(folder: Path, columns: list[str] | None = None) -> Arrays:
    import pyarrow as pa
    import pyarrow.parquet as pq

    table = pa.concat_tables(pq.ParquetFile(path).read(columns) for path in sorted(folder.glob("*.parquet")))
    return {name: table[name].to_numpy() for name in table.column_names}
