"""The SQL half of a run, shared by the flows that fit models."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from tasteflow.config.schema import ColumnConfig, Config
from tasteflow.data.training import MOST_RATINGS_PER_USER
from tasteflow.data.weights import Target
from tasteflow.io.formats.movielens import titles_beside
from tasteflow.io.retries import retrying
from tasteflow.io.sources.fetching import Source, fetch
from tasteflow.store.artifacts import Artifact
from tasteflow.store.files import scratch_folder
from tasteflow.store.forgotten import Forgotten
from tasteflow.tasks.catalogue import ItemsFile, catalogue
from tasteflow.tasks.ingest import ingest
from tasteflow.tasks.reindex import reindex
from tasteflow.tasks.runtime.display import announce
from tasteflow.tasks.runtime.references import Prepared
from tasteflow.tasks.runtime.stage import Run
from tasteflow.tasks.split import split
from tasteflow.tasks.weigh import weigh
from tasteflow.text import progress


@dataclass(frozen=True)
class Ratings:
    """A source, read and reindexed."""

    ingested: Artifact
    test: Artifact | None
    rows: Artifact
    catalogue: Artifact
    target: Target
    modified: float | None
    """When its files were last written."""


def read_ratings(run: Run, config: Config) -> Ratings:
    data, read = config.data, partial(_read_source, run, config.retries)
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
    return Ratings(ingested, test, rows, described, target, source.modified)


def divide(run: Run, config: Config, ratings: Ratings, replayed: tuple[float, float] | None = None) -> Prepared:
    sides = split(run, ratings.rows, config.split, ratings.test, ratings.ingested.facts["newest"], replayed)
    return Prepared(ratings.rows, sides, weigh(run, sides, ratings.target.mix), ratings.target, not ratings.test)


def _read_source(run: Run, retries: int, location: str, query: str | None, use: Callable[[Source], Any]) -> Any:
    """Both steps are tried again after a transient error, as a file may change between them."""

    def attempt() -> Any:
        with scratch_folder(run.store.scratch) as folder:
            with progress.step("fetch"):
                source = fetch(location, query, folder)
            return use(source)

    return retrying(attempt, retries, announce)


def data_summary(ratings: Ratings, prepared: Prepared) -> dict[str, Any]:
    ingested, test = ratings.ingested, ratings.test
    lengths = np.diff(prepared.rows.open().array("all/starts"))
    return {
        **ingested.facts,
        "notes": ingested.facts["notes"] + ratings.catalogue.facts["notes"],
        "users": prepared.rows.facts["users"],
        "items": prepared.rows.facts["items"],
        "digest": prepared.rows.digest,
        "capped_users": int((lengths > MOST_RATINGS_PER_USER).sum()),
        "split": prepared.sides.facts,
        "test": test and {count: test.facts[count] for count in ("rows", "rejected", "duplicates", "ratings")},
    }
