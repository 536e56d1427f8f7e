"""The SQL stages: one relation in each file, run by DuckDB. Users' text never becomes part of a query."""

from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

import duckdb
from duckdb import DuckDBPyConnection


@cache
def text(name: str) -> str:
    return files(__name__).joinpath(name).read_text(encoding="utf-8")


def connect(scratch: Path, threads: int | None = None, memory: str | None = None) -> DuckDBPyConnection:
    """An in-memory database that spills to `scratch`, and never downloads an extension."""
    settings: dict[str, Any] = {
        "autoinstall_known_extensions": False,
        "temp_directory": str(scratch / "spill"),
    }
    limits = {"threads": threads, "memory_limit": memory}
    database = duckdb.connect(config=settings | {name: limit for name, limit in limits.items() if limit})
    # In a notebook without ipywidgets the bar is off already, and to set it at all is an error.
    if database.execute("SELECT current_setting('enable_progress_bar')").fetchall() == [(True,)]:
        database.execute("SET enable_progress_bar = false")
    database.execute("SET TimeZone = 'UTC'")
    database.execute(text("cells.sql"))
    return database


def create(database: DuckDBPyConnection, table: str, name: str, **parameters: Any) -> None:
    """Store the relation of the file `name` as `table`."""
    database.execute(f"CREATE OR REPLACE TABLE {table} AS {text(name)}", parameters)


def number(value: float) -> str:
    """As a literal, exactly."""
    return f"'{float(value)!r}'::DOUBLE"
