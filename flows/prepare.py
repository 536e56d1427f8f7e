"""The SQL half of a run, shared by the flows that fit models."""

from typing import Any

from tasteflow.tasks.catalogue import catalogue
from tasteflow.tasks.ingest import Source, ingest
from tasteflow.tasks.prepared import Prepared
from tasteflow.tasks.reindex import reindex
from tasteflow.tasks.split import split
from tasteflow.tasks.stage import Run
from tasteflow.tasks.summary import data_summary
from tasteflow.tasks.weigh import weigh

from tasteflow.config import ColumnConfig, Config
from tasteflow.weights import Target


def prepare(run: Run, config: Config) -> tuple[Prepared, dict[str, Any]]:
    """Returns the prepared data, and its summary."""
    data = config.data
    ingested = ingest(run, Source.at(data.require_source()), data.columns())
    target = Target.of(config.weights, config.blend, ingested.facts["aspects"])
    test = None
    if data.test:
        understood = {key: ingested.facts[key] for key in ("columns", "aspects")}
        test = ingest(run.about("test"), Source.at(data.test), ColumnConfig(scale=data.scale), understood)
    rows = reindex(run, ingested)
    catalogue(run, ingested, rows.part("ids"), Source.at(data.items) if data.items else None)
    sides = split(run, rows, config.split, test)
    prepared = Prepared(rows, sides, weigh(run, sides, target.mix), target)
    return prepared, data_summary(ingested, test, prepared)
