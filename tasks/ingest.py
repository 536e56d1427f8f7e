"""Ingest: a file of ratings, cleaned and de-duplicated, with every row accounted for."""

from pathlib import Path

from tasteflow.tasks.stage import Stage

from tasteflow.config import ColumnConfig
from tasteflow.readers.sources import Source
from tasteflow.store.artifacts import Facts
from tasteflow.store.forgotten import Forgotten


@Stage
def ingest(
    out: Path, source: Source, columns: ColumnConfig, forgotten: Forgotten, trained: Facts | None = None
) -> Facts:
    """A test file is read with the help of what was found in the `trained` one."""
    from tasteflow.tasks.database import database_beside

    from tasteflow.readers.ingestion import ingest_into

    with database_beside(out) as (database, scratch):
        return ingest_into(out, database, scratch, source, columns, trained, forgotten)
