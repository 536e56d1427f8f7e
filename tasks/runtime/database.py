"""DuckDB for the SQL stages."""

import glob
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from duckdb import DuckDBPyConnection, IOException, OutOfMemoryException

from tasteflow import sql
from tasteflow.errors import InputError
from tasteflow.store.files import scratch_folder
from tasteflow.tasks.runtime.graphs import current, thread_count


@contextmanager
def database_beside(folder: Path) -> Iterator[tuple[DuckDBPyConnection, Path]]:
    """A database, and a folder for temporary files on the same disk as the artifact being built."""
    try:
        with (
            scratch_folder(folder.parent) as scratch,
            sql.connect(scratch, thread_count(), current().sql_memory) as database,
        ):
            yield database, scratch
    except OutOfMemoryException:
        on_worker = " A worker gives it at most a quarter of its --memory-limit." * bool(current().cluster)
        raise InputError(
            f"A SQL stage needs more than sql_memory = {current().sql_memory}. Set a higher one.{on_worker}"
        ) from None
    except IOException as error:
        raise OSError(str(error)) from None
    except RuntimeError as error:
        # DuckDB reports Ctrl-C and a cancellation as its own failure.
        if error.__cause__ and not isinstance(error.__cause__, Exception):
            raise error.__cause__ from None
        raise


def attach_parquet(database: DuckDBPyConnection, name: str, *paths: Path) -> None:
    """As a view. A `*` or an `a=b` in the store's path must not be taken for a pattern."""
    files = [glob.escape(str(path)) for path in paths]
    database.read_parquet(files, hive_partitioning=False, union_by_name=True).create_view(name)
