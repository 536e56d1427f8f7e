"""DuckDB for the SQL stages."""

import glob
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from duckdb import DuckDBPyConnection
from tasteflow.tasks.cluster import thread_count

from tasteflow import sql


@contextmanager
def database_beside(folder: Path) -> Iterator[tuple[DuckDBPyConnection, Path]]:
    """A database, and a folder for temporary files on the same disk as the artifact being built."""
    with (
        TemporaryDirectory(dir=folder.parent) as scratch,
        sql.connect(Path(scratch), thread_count()) as database,
    ):
        yield database, Path(scratch)


def attach_parquet(database: DuckDBPyConnection, name: str, path: Path) -> None:
    """As a view. A `*` or an `a=b` in the store's path must not be taken for a pattern."""
    database.read_parquet(glob.escape(str(path)), hive_partitioning=False).create_view(name)
