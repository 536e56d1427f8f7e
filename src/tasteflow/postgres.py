"""PostgreSQL as a source of ratings and as a home for lists, through ADBC."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from tasteflow.errors import InputError, TransientError
from tasteflow.passwords import redact, reveal

_TRANSIENT_STATES = ("08", "40", "53", "55", "57")
"""The SQLSTATE classes for a lost connection, a conflict, a lack of resources, a lock and a shutdown."""
_REFUSALS = ("authentication", "does not exist", "password", "invalid ", "pg_hba")
_OURS = {"user", "rank", "item", "version"}
_TYPES = {"string": "text", "int64": "bigint", "double": "double precision", "bool": "boolean"}


@contextmanager
def _transaction(url: str) -> Iterator[Any]:
    """A cursor, whose work is committed if the block succeeds."""
    try:
        from adbc_driver_postgresql import dbapi
    except ImportError:
        raise InputError("PostgreSQL needs tasteflow's `postgres` extra: pip install '.[postgres]'.") from None
    connected = False
    try:
        with dbapi.connect(reveal(url)) as connection, connection.cursor() as cursor:
            connected = True
            yield cursor
            connection.commit()
        return
    except (dbapi.Error, pa.ArrowException, OSError) as error:
        message, state = redact(str(error), url), getattr(error, "sqlstate", None)
    if state:
        transient = state.startswith(_TRANSIENT_STATES)
    else:
        transient = "ERROR:" not in message if connected else not any(words in message for words in _REFUSALS)
    # Raised out here, so that the driver's own error, which may quote the password, is not chained to it.
    raise (TransientError if transient else InputError)(f"PostgreSQL at {url}: {message}")


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def save_query(url: str, query: str, path: Path) -> None:
    """Every column as text, as in a file: UUIDs, decimals and times then need no reader of their own."""
    rows = f"({query.strip().rstrip(';')}\n) AS reviews"
    with _transaction(url) as cursor:
        cursor.execute("SET TRANSACTION READ ONLY")
        cursor.execute("SET LOCAL DateStyle = ISO")
        cursor.execute(f"SELECT * FROM {rows} LIMIT 0")
        columns = [_quoted(name) for name in cursor.fetch_arrow_table().column_names]
        cursor.execute(f"SELECT {', '.join(f'{column}::text AS {column}' for column in columns)} FROM {rows}")
        batches = cursor.fetch_record_batch()
        with pq.ParquetWriter(path, batches.schema) as writer:
            for batch in batches:
                writer.write_batch(batch)


def replace_rows(url: str, table: str, parts: Iterable[pa.Table]) -> int:
    """In one transaction, and in the same table, so that its grants, indexes and views stay. Returns the row count."""
    schema, _, name = table.rpartition(".")
    target, remaining, rows = ".".join(map(_quoted, filter(None, (schema, name)))), iter(parts), 0
    first = next(remaining)
    with _transaction(url) as cursor:
        cursor.execute(f'CREATE TABLE IF NOT EXISTS {target} ("user" text, rank bigint, item text, version text, '
                       'PRIMARY KEY ("user", rank))')  # fmt: skip
        cursor.execute(f"LOCK TABLE {target} IN EXCLUSIVE MODE")  # readers go on, and see the old rows
        cursor.execute(f"SELECT * FROM {target} LIMIT 0")
        present = set(cursor.fetch_arrow_table().column_names)
        if not present >= _OURS:
            raise InputError(f"The table {table} holds something other than lists. Set another `table` in [publish].")
        for field in first.schema:
            if field.name not in present:
                cursor.execute(f"ALTER TABLE {target} ADD COLUMN {_quoted(field.name)} {_TYPES[str(field.type)]}")
        cursor.execute(f"DELETE FROM {target}")
        for part in chain([first], remaining):
            cursor.adbc_ingest(name, part, mode="append", db_schema_name=schema or None)
            rows += len(part)
    return rows
