"""Any input file as a DuckDB table of text cells, so that no reader has guessed at a value."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from tasteflow.errors import InputError

if TYPE_CHECKING:
    import pandas as pd
    from duckdb import DuckDBPyConnection

TableSource: TypeAlias = "str | Path | pd.DataFrame"


class Located(NamedTuple):
    """A row of the source, for the rejects file. One that did not fit the table has no record number."""

    record: int | None
    line: int
    text: str
    reason: str | None = None


@dataclass(frozen=True)
class Table:
    """Its columns are c0, c1 and so on, and `rowid` is the record number."""

    name: str
    label: str
    """What to call the source in messages."""
    headers: list[str]
    malformed: bool
    """Whether some rows did not fit the table."""
    locate: Callable[[Sequence[int]], Iterator[Located]]
    """Finds the given records, and every malformed row."""
    from_text: bool = True
    """Whether the headers were a line of the file like any other."""

    def column(self, header: str) -> str:
        return f"c{self.headers.index(header)}"


def require_file(path: Path) -> None:
    try:
        with path.open("rb") as file:
            empty = not file.read(1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    if empty:
        raise InputError(f"{path} is empty.")


def load_table(database: "DuckDBPyConnection", path: Path, name: str, scratch: Path) -> Table:
    from tasteflow.readers import arrow, delimited

    require_file(path)
    with path.open("rb") as file:
        is_parquet = file.read(4) == b"PAR1"
    if is_parquet:
        return arrow.load_parquet(database, path, name)
    return delimited.load_delimited(database, path, name, scratch)
