"""The SQL half of a run, shared by the flows that fit models."""

from functools import partial
from typing import Any

from tasteflow.tasks.catalogue import ItemsFile, catalogue
from tasteflow.tasks.fetch import read_source
from tasteflow.tasks.ingest import ingest
from tasteflow.tasks.prepared import Prepared
from tasteflow.tasks.reindex import reindex
from tasteflow.tasks.split import split
from tasteflow.tasks.stage import Run
from tasteflow.tasks.summary import data_summary
from tasteflow.tasks.weigh import weigh

from tasteflow.config import ColumnConfig, Config
from tasteflow.readers.movielens import titles_beside
from tasteflow.readers.sources import Source
from tasteflow.store.artifacts import Artifact
from tasteflow.store.forgotten import Forgotten
from tasteflow.weights import Target


def prepare(run: Run, config: Config) -> tuple[Prepared, dict[str, Any], float | None]:
    """Returns the prepared data, its summary, and when its files were last written."""
    data, read = config.data, partial(read_source, run, config.retries)
    forgotten = Forgotten.read(run.store)
    ingested, source = read(
        data.require_source(), data.query, lambda found: (ingest(run, found, data.columns(), forgotten), found)
    )
    target = Target.of(config.weights, config.blend, ingested.facts["aspects"])
    test = None
    if data.test:
        understood = {key: ingested.facts[key] for key in ("columns", "aspects", "missing")}
        columns = ColumnConfig(scale=data.scale, date_order=data.date_order, max_rejected=data.max_rejected)
        test = read(data.test, None, lambda found: ingest(run.about("test"), found, columns, forgotten, understood))
    rows = reindex(run, ingested)

    def describe(items: Source | None) -> Artifact:
        file = ItemsFile(items, data.items_key_col, data.items_name_col, bool(data.items)) if items else None
        return catalogue(run, ingested, rows.part("ids"), file)

    items = data.items or (source.is_local and titles_beside(source.files[0]))
    described = read(str(items), data.items_query, describe) if items else describe(None)
    sides = split(run, rows, config.split, test)
    prepared = Prepared(rows, sides, weigh(run, sides, target.mix), target)
    return prepared, data_summary(ingested, test, described, prepared), source.modified
