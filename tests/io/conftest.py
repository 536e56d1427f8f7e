import csv
import json
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pyarrow.parquet as pq
import pytest

from tasteflow.config.schema import ColumnConfig
from tasteflow.io.ingestion import ingest_into
from tasteflow.io.sources.fetching import Source
from tasteflow.tasks.runtime.database import database_beside
from tests.support import write


@pytest.fixture
def read(tmp_path):
    """Ingests a file, or the text of one."""

    def run(source, **columns):
        out = Path(tempfile.mkdtemp(dir=tmp_path))
        path = write("ratings.csv", source) if isinstance(source, str) else source
        with database_beside(out) as (database, scratch):
            facts = ingest_into(out, database, scratch, Source.of(path), ColumnConfig(**columns))
        rows = [tuple(row.values()) for row in pq.read_table(out / "ratings.parquet").to_pylist()]
        with (out / "rejects.csv").open(newline="") as file:
            rejects = [(int(line), reason) for line, reason, *_ in list(csv.reader(file))[1:]]
        skipped = facts["guests"] + facts["returns"] if facts["feedback"] == "events" else facts["duplicates"]
        assert facts["rows"] == len(rejects) + skipped + len(rows)
        return SimpleNamespace(
            **facts,
            reviews={(user, item): ratings for user, item, _, *ratings in rows},
            times={(user, item): time for user, item, time, *_ in rows},
            rejects=rejects,
            described=json.loads((out / "items.json").read_text()),
        )

    return run
