"""The file of (user, item) pairs that `predict` is given."""

from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from tasteflow import sql
from tasteflow.config import ColumnConfig
from tasteflow.errors import InputError
from tasteflow.readers.roles import Headers
from tasteflow.readers.table import load_table


def read_pairs(
    path: Path, user_col: str | None, item_col: str | None, trained: Mapping[str, Any] | None
) -> tuple[list[str], list[str]]:
    """Every row's user and item, in order. Results are matched to rows by position, so none is skipped.

    Columns named as in the ratings file (`trained`) need no flag.
    """
    with TemporaryDirectory() as scratch, sql.connect(Path(scratch)) as database:
        table = load_table(database, path, "source", Path(scratch))
        same = {role: header for role, header in (trained or {}).items() if header in table.headers}
        headers = Headers(
            table, ColumnConfig(user_col=user_col or same.get("user"), item_col=item_col or same.get("item"))
        )
        columns = [table.column(headers.required("user")), table.column(headers.required("item"))]
        if table.malformed:
            for found in table.locate([]):
                raise InputError(f"Line {found.line:,} of {table.label} has {found.reason}.")
        cells = ", ".join(f"coalesce(trim({column}), '') AS {column}" for column in columns)
        found_cells = database.sql(f"SELECT {cells} FROM source").fetchnumpy()
    return found_cells[columns[0]].tolist(), found_cells[columns[1]].tolist()
