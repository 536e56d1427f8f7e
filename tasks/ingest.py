"""Ingest: a file of ratings, cleaned and de-duplicated, with every row accounted for."""

from pathlib import Path

from tasteflow.config.schema import ColumnConfig
from tasteflow.io.sources.fetching import Source
from tasteflow.store.artifacts import Facts
from tasteflow.store.forgotten import Forgotten
from tasteflow.tasks.runtime.stage import SourceStage


@SourceStage
def ingest(
    out: Path, source: Source, columns: ColumnConfig, forgotten: Forgotten, trained: Facts | None = None
) -> Facts:
    """A test file is read with the help of what was found in the `trained` one."""
    from tasteflow.io.ingestion import ingest_into
    from tasteflow.tasks.runtime.database import database_beside

    with database_beside(out) as (database, scratch):
        return ingest_into(out, database, scratch, source, columns, trained, forgotten)
