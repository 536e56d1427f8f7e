"""The SQL half of a run, shared by the flows that fit models."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from tasteflow.config.schema import ColumnConfig, Config
from tasteflow.data.training import MOST_RATINGS_PER_USER
from tasteflow.data.weights import Target
from tasteflow.errors import advising
from tasteflow.io.feedback import EVENTS_FLAGS, SHARED_FLAGS, ingest_as_before, require_counts, require_no_verdicts
from tasteflow.io.formats.movielens import titles_beside
from tasteflow.io.retries import retrying
from tasteflow.io.sources.fetching import ItemsFile, Source, fetch
from tasteflow.store.artifacts import Artifact
from tasteflow.store.files import scratch_folder
from tasteflow.store.forgotten import Forgotten
from tasteflow.tasks.catalogue import catalogue
from tasteflow.tasks.describe import describe
from tasteflow.tasks.ingest import ingest
from tasteflow.tasks.reindex import reindex
from tasteflow.tasks.runtime.compute import DataSize
from tasteflow.tasks.runtime.display import announce
from tasteflow.tasks.runtime.references import Prepared
from tasteflow.tasks.runtime.stage import Run
from tasteflow.tasks.split import split
from tasteflow.tasks.weigh import weigh
from tasteflow.text import progress

_COUNTS = ("rows", "rejected", "duplicates", "ratings", "events", "guests", "returns")


@dataclass(frozen=True)
class Ratings:
    """A source, read and reindexed."""

    ingested: Artifact
    events: Artifact | None
    test: Artifact | None
    described: Artifact
    rows: Artifact
    catalogue: Artifact
    target: Target
    modified: float | None
    """When its files were last written."""

    @property
    def newest(self) -> float | None:
        times = [each.facts["newest"] for each in (self.ingested, self.events) if each]
        return max((time for time in times if time is not None), default=None)


def read_ratings(run: Run, config: Config) -> Ratings:
    data, read = config.data, partial(_read_source, run, config.retries)
    forgotten, earlier = Forgotten.read(run.store), run.store.intact(run.store.current())

    def ingest_source(found: Source) -> tuple[Artifact, Source]:
        kept = ingest_as_before(lambda columns: ingest(run, found, columns, forgotten), data.columns(), earlier)
        return kept, found

    ingested, source = read(data.require_source(), data.query, ingest_source)
    target = Target.of(config.weights, config.blend, ingested.facts["aspects"])
    understood = {key: ingested.facts[key] for key in ("columns", "aspects", "missing", "feedback")}
    events = test = None
    if data.events:
        with advising(*SHARED_FLAGS, **EVENTS_FLAGS):
            events = read(
                data.events,
                data.events_query,
                lambda found: ingest(run.about("events"), found, data.events_columns(), forgotten, understood),
            )
        counted = earlier and (earlier.data.get("events_file") or {}).get("count_col")
        require_counts(events.facts, data.events_columns(), counted)
    if data.test:
        columns = ColumnConfig(
            scale=data.scale, date_order=data.date_order, time_zone=data.time_zone, max_rejected=data.max_rejected
        )
        with advising(*SHARED_FLAGS):
            test = read(data.test, None, lambda found: ingest(run.about("test"), found, columns, forgotten, understood))
        if data.feedback is None:
            require_no_verdicts(test.facts, ingested.facts, "The test file must be of the same kind as the rest.")
    sources = [ingested, *filter(None, [events])]

    def describe_with(items: Source | None) -> Artifact:
        file = ItemsFile(items, data.items_key_col, data.items_name_col, bool(data.items)) if items else None
        return describe(run, sources, file)

    items = data.items or (source.is_local and titles_beside(source.files[0]))
    described = read(str(items), data.items_query, describe_with) if items else describe_with(None)
    rows = reindex(run, sources, described.part("ids"))
    size = DataSize(
        sum(each.facts["ratings"] for each in sources), rows.facts["users"], rows.facts["items"], len(target.mix)
    )
    holders = [name for name, entry in config.entries().items() if entry.kind.holds_ratings]
    run.require_room(size, holders if "ratings" in rows.facts["kinds"] else [])
    listed = catalogue(run, ingested, described, rows.part("ids"))
    return Ratings(ingested, events, test, described, rows, listed, target, source.modified)


def divide(run: Run, config: Config, ratings: Ratings, replayed: tuple[float, float] | None = None) -> Prepared:
    sides = split(run, ratings.rows, config.split, ratings.test, ratings.newest, replayed)
    weighted, features = weigh(run, sides, ratings.target.mix), ratings.catalogue.part("content/features")
    return Prepared(ratings.rows, sides, weighted, ratings.target, not ratings.test, features)


def _read_source(run: Run, retries: int, location: str, query: str | None, use: Callable[[Source], Any]) -> Any:
    """Both steps are tried again after a transient error, as a file may change between them."""

    def attempt() -> Any:
        with scratch_folder(run.store.scratch) as folder:
            with progress.step("fetch"):
                source = fetch(location, query, folder)
            return use(source)

    return retrying(attempt, retries, announce)


def data_summary(ratings: Ratings, prepared: Prepared) -> dict[str, Any]:
    ingested, rows = ratings.ingested, prepared.rows.facts
    lengths = np.diff(prepared.rows.open("all/starts.npy").array("all/starts"))

    def counts(file: Artifact) -> dict[str, Any]:
        counted = {"count_col": (file.facts["columns"] or {}).get("count")} if "events" in file.facts else {}
        return {name: file.facts[name] for name in _COUNTS if name in file.facts} | counted

    return {
        **ingested.facts,
        "newest": ratings.newest,
        "notes": [
            note for each in (ingested, ratings.events, ratings.described) if each for note in each.facts["notes"]
        ],
        "users": rows["users"],
        "items": rows["items"] - rows["new"],
        "new_items": rows["new"],
        "digest": prepared.rows.digest,
        "capped_users": int((lengths > MOST_RATINGS_PER_USER).sum()),
        "split": prepared.sides.facts,
        "events_file": ratings.events and counts(ratings.events),
        "test": ratings.test and counts(ratings.test),
    }
