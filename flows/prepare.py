"""The SQL half of a run, shared by the flows that fit models."""

from functools import partial
from typing import Any

from tasteflow.tasks.catalogue import catalogue
from tasteflow.tasks.fetch import read_source
from tasteflow.tasks.ingest import ingest
from tasteflow.tasks.prepared import Prepared
from tasteflow.tasks.reindex import reindex
from tasteflow.tasks.split import split
from tasteflow.tasks.stage import Run
from tasteflow.tasks.summary import data_summary
from tasteflow.tasks.weigh import weigh

from tasteflow.config import ColumnConfig, Config
from tasteflow.weights import Target


def prepare(run: Run, config: Config) -> tuple[Prepared, dict[str, Any], float | None]:
    """Returns the prepared data, its summary, and when its files were last written."""
    data, read = config.data, partial(read_source, run, config.retries)
    ingested, modified = read(
        data.require_source(), data.query, lambda source: (ingest(run, source, data.columns()), source.modified)
    )
    target = Target.of(config.weights, config.blend, ingested.facts["aspects"])
    test = None
    if data.test:
        understood = {key: ingested.facts[key] for key in ("columns", "aspects")}
        columns = ColumnConfig(scale=data.scale)
        test = read(data.test, None, lambda source: ingest(run.about("test"), source, columns, understood))
    rows = reindex(run, ingested)
    if data.items:
        read(data.items, data.items_query, lambda source: catalogue(run, ingested, rows.part("ids"), source))
    else:
        catalogue(run, ingested, rows.part("ids"), None)
    sides = split(run, rows, config.split, test)
    prepared = Prepared(rows, sides, weigh(run, sides, target.mix), target)
    return prepared, data_summary(ingested, test, prepared), modified
