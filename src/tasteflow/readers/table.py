"""Any input file as a DuckDB table of text cells, so that no reader has guessed at a value."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from tasteflow.errors import InputError, quoted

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
    file: str | None = None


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


def load_tables(database: "DuckDBPyConnection", paths: Sequence[Path], name: str, scratch: Path) -> Table:
    """Files with the same columns, in any order, as one table."""
    if len(paths) == 1:
        return load_table(database, paths[0], name, scratch)
    tables, starts = [], [0]
    for number, path in enumerate(paths):
        tables.append(table := load_table(database, path, f"{name}_{number}", scratch))
        if sorted(table.headers) != sorted(tables[0].headers):
            odd = quoted(sorted(set(table.headers) ^ set(tables[0].headers)))
            raise InputError(f"{table.label} and {tables[0].label} have different columns: {odd}.")
        columns = "*" if table.headers == tables[0].headers else ", ".join(map(table.column, tables[0].headers))
        into = f"INSERT INTO {name}" if number else f"CREATE OR REPLACE TABLE {name} AS"
        database.execute(f"{into} SELECT {columns} FROM {table.name}")
        starts.append(starts[-1] + len(database.table(table.name)))

    def locate(records: Sequence[int]) -> Iterator[Located]:
        for table, (start, stop) in zip(tables, pairwise(starts), strict=True):
            own = [record - start for record in records if start <= record < stop]
            for found in table.locate(own) if own or table.malformed else ():
                yield found._replace(record=None if found.record is None else found.record + start, file=table.label)

    label = f"{tables[0].label} and {len(tables) - 1} more"
    return Table(name, label, tables[0].headers, any(table.malformed for table in tables), locate)
