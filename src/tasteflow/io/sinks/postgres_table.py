"""A PostgreSQL table as the home of the published lists."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import chain
from typing import Any, NamedTuple

import pyarrow as pa

from tasteflow.errors import InputError, TransientError, quoted
from tasteflow.io.postgres import identifier, sqlstate, transaction

_IDS = ("user", "item", "other", "version")
_TYPES = {"string": "text", "int64": "bigint", "double": "double precision", "bool": "boolean"}
_BAD_VALUE, _NOT_IN_ENCODING = "22", "22P05"
"""The SQLSTATE class for a value that cannot be taken, and the one among them that is not the type's fault."""

_COLUMN_TYPES = """
SELECT attname::text, format_type(atttypid, atttypmod), format_type(atttypid, -1)
FROM pg_attribute
WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped
"""


_Check = Callable[[Iterable[str | None]], None]


class _Type(NamedTuple):
    declared: str
    unsized: str
    """A cast to varchar(3) cuts a long text short. After a cast to varchar, the INSERT refuses it."""


def replace_rows(url: str, table: str, parts: Iterable[pa.Table], check_versions: _Check) -> tuple[int, list[str]]:
    """In one transaction, and in the same table, so that its grants, indexes and views stay.

    `check_versions` is given the versions of the old rows, and raises to keep them. Returns the number of rows, and
    the columns that the table lacks and could not be given.
    """
    schema, _, name = table.rpartition(".")
    target, remaining, rows = ".".join(map(identifier, filter(None, (schema, name)))), iter(parts), 0
    first = next(remaining)
    _add_columns(url, target, first.schema, check_versions)
    # At a stricter level, the rows of whoever held the lock before us would be invisible, and would stay.
    with transaction(url, "ISOLATION LEVEL READ COMMITTED") as cursor:
        types = _column_types(cursor, target) or _create(cursor, target, first.schema)
        if absent := [column for column in _required(first.schema) if column not in types]:
            raise InputError(
                f"The table {table} holds something other than lists: it has no column {quoted(absent)}, so not even "
                "`tasteflow publish --replace` will fill it. Name another table in [publish]."
            )
        cursor.execute(f"LOCK TABLE {target} IN SHARE ROW EXCLUSIVE MODE")  # readers go on, and see the old rows
        check_versions(_versions(cursor, target))
        cursor.execute(f"DELETE FROM {target}")
        present = [column for column in first.column_names if column in types]
        for part in filter(len, chain([first], remaining)):
            for column in (name for name in _IDS if name in _required(first.schema)):
                if not _keeps_ids(cursor, part[column], types[column].declared):
                    raise InputError(
                        f"The column {column!r} of {table} has the type {types[column].declared}, which cannot hold "
                        f"every {column} ID unchanged, so the table keeps its old rows. Give it the type text."
                    )
            _insert(cursor, target, part.select(present), types)
            rows += len(part)
    return rows, [column for column in first.column_names if column not in types]


def _required(schema: pa.Schema) -> list[str]:
    """Whose list it is, the rank, what is listed, and the version."""
    return [*schema.names[:3], "version"]


def _column_types(cursor: Any, target: str) -> dict[str, _Type]:
    """Of the table that a query would find, wherever in the search path it is. Empty if there is none."""
    cursor.execute(_COLUMN_TYPES, (target,))
    return {name: _Type(*spellings) for name, *spellings in cursor.fetchall()}


def _add_columns(url: str, target: str, schema: pa.Schema, check_versions: _Check) -> None:
    """Only if the table is free at once: ALTER TABLE blocks readers while it waits, and until it commits.

    The role may not be allowed to. Any other trouble is left for the publishing itself to meet.
    """
    with suppress(InputError, TransientError), transaction(url, "READ WRITE") as cursor:
        types = _column_types(cursor, target)
        missing = [f"ADD COLUMN {_definition(field)}" for field in schema if field.name not in types]
        if missing and types.keys() >= set(_required(schema)):
            check_versions(_versions(cursor, target))
            cursor.execute("SET LOCAL lock_timeout = '20ms'")
            cursor.execute(f"ALTER TABLE {target} {', '.join(missing)}")


def _versions(cursor: Any, target: str) -> list[str | None]:
    cursor.execute(f"SELECT DISTINCT version::text FROM {target}")
    return list(cursor.fetch_arrow_table()[0].to_pylist())


def _definition(field: pa.Field) -> str:
    return f"{identifier(field.name)} {_TYPES[str(field.type)]}"


def _create(cursor: Any, target: str, schema: pa.Schema) -> dict[str, _Type]:
    columns = ", ".join(map(_definition, schema))
    cursor.execute(f"CREATE TABLE {target} ({columns}, PRIMARY KEY ({identifier(schema.names[0])}, rank))")
    return _column_types(cursor, target)


def _keeps_ids(cursor: Any, ids: pa.ChunkedArray, declared: str) -> bool:
    """Whether each reads back as it was written. format() shows the padding of a char(n), which a cast would hide."""
    if declared == "text":
        return True
    query = f"SELECT bool_and(format('%s', id::{declared}) = id) FROM unnest($1) AS id"
    try:
        cursor.execute(query, _as_arrays(pa.table({"id": ids.unique()})))
        return bool(cursor.fetchall()[0][0])
    except Exception as error:
        if not sqlstate(error).startswith(_BAD_VALUE) or sqlstate(error) == _NOT_IN_ENCODING:
            raise
        return False  # the server's own message would put the ID in the logs


def _insert(cursor: Any, target: str, part: pa.Table, types: dict[str, _Type]) -> None:
    """COPY would store our bytes under the table's types with no cast, and a staging table needs more privileges."""
    columns = ", ".join(map(identifier, part.column_names))
    values = ", ".join(f"{identifier(name)}::{types[name].unsized}" for name in part.column_names)
    arrays = ", ".join(f"${place + 1}" for place in range(part.num_columns))
    statement = f"INSERT INTO {target} ({columns}) SELECT {values} FROM unnest({arrays}) AS lists ({columns})"
    cursor.execute(statement, _as_arrays(part))


def _as_arrays(part: pa.Table) -> pa.RecordBatch:
    """One row of parameters, each a whole column."""
    arrays = [pa.ListArray.from_arrays([0, len(part)], column.combine_chunks()) for column in part.columns]
    return pa.record_batch(arrays, names=part.column_names)
