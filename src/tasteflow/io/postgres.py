"""PostgreSQL through ADBC: transactions whose errors say whether to try again, and a query as a source."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from tasteflow.config.secrets import redact, reveal
from tasteflow.errors import InputError, TransientError

_TRANSIENT_STATES = ("08", "25P03", "40", "53", "55", "57")
"""The SQLSTATEs for a lost connection, an idle session, a conflict (a replica's too), a lack of resources, a lock,
and a timeout or shutdown."""
_REFUSALS = ("authentication", "does not exist", "password", "invalid ", "pg_hba")
_CONNECT_SECONDS = 30

_SETTINGS = (
    # The driver takes every text for UTF-8, so the server must convert.
    "SET LOCAL client_encoding = 'UTF8'",
    "SET LOCAL DateStyle = ISO",
    # Never wait for ever. A limit that the address, the role or the server sets is kept.
    "SELECT set_config('lock_timeout', '5s', true) WHERE current_setting('lock_timeout') = '0'",
)


@contextmanager
def transaction(url: str, mode: str) -> Iterator[Any]:
    """A cursor, whose work is committed if the block succeeds. `mode` is as for SET TRANSACTION."""
    try:
        from adbc_driver_postgresql import dbapi
    except ImportError:
        raise InputError("PostgreSQL needs tasteflow's `postgres` extra: pip install '.[postgres]'.") from None
    os.environ.setdefault("PGCONNECT_TIMEOUT", str(_CONNECT_SECONDS))  # the address may override it
    connected = False
    try:
        with dbapi.connect(reveal(url)) as connection, connection.cursor() as cursor:
            connected = True
            for statement in (f"SET TRANSACTION {mode}", *_SETTINGS):
                cursor.execute(statement)
            yield cursor
            connection.commit()
        return
    except (dbapi.Error, pa.ArrowException, OSError) as error:
        message, state = redact(_explanation(error), url), sqlstate(error)
    if state:
        transient = state.startswith(_TRANSIENT_STATES)
    else:
        transient = "ERROR:" not in message if connected else not any(words in message for words in _REFUSALS)
    # Raised out here, so that the driver's own error, which may quote the password, is not chained to it.
    raise (TransientError if transient else InputError)(f"PostgreSQL at {url}: {message.rstrip('.')}.")


def sqlstate(error: Exception) -> str:
    """Empty unless the error came from the server."""
    return getattr(error, "sqlstate", None) or ""


def _explanation(error: Exception) -> str:
    """The server's message and hint. Its detail is left out: that quotes rows, and errors are logged."""
    fields = dict(getattr(error, "details", None) or ())
    said = [fields[name] for name in (b"PG_DIAG_MESSAGE_PRIMARY", b"PG_DIAG_MESSAGE_HINT") if name in fields]
    return b". ".join(said).decode(errors="replace") or str(error)


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def save_query(url: str, query: str, path: Path) -> None:
    """Every column as text, as in a file: UUIDs, decimals and times then need no reader of their own."""
    rows = f"({query.strip().rstrip(';')}\n) AS reviews"
    with transaction(url, "READ ONLY") as cursor:
        cursor.execute(f"SELECT * FROM {rows} LIMIT 0")
        names = map(identifier, cursor.fetch_arrow_table().column_names)
        columns = ", ".join(f"{name}::text AS {name}" for name in names)
        cursor.execute(f"SELECT {columns} FROM {rows}")
        # The public fetch_record_batch() unwraps this reader, and its errors then have no SQLSTATE.
        batches = cursor._results.reader
        with pq.ParquetWriter(path, batches.schema) as writer:
            for batch in batches:
                writer.write_batch(batch)
