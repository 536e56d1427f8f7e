"""Erase: a stored version rewritten without some users. It keeps its ID, and everyone else's answers.

The rewritten artifacts get new names. Under the old ones, a later run would take them for cache hits.
"""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from pathlib import Path
from uuid import uuid4

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from tasteflow.data.histories import Histories
from tasteflow.kernels.arrays import Arrays, Mask
from tasteflow.reports.report import write_report
from tasteflow.serving.version import Version
from tasteflow.store import artifacts
from tasteflow.store.artifacts import Artifact, Facts
from tasteflow.store.contents import save_arrays
from tasteflow.store.files import save_json
from tasteflow.store.manifest import Manifest
from tasteflow.store.versions import Store
from tasteflow.text import PLAIN_NUMBER, mention_of

_SOURCES = ("ingest", "ingest:events")
_Rewrite = Callable[[Path, Artifact], None]


@dataclass(frozen=True)
class _Erasure:
    """Each method writes one stage's artifact again, less the rows of the users who are not kept."""

    users: list[str]
    keep: Mask
    """By dense ID. Users who are only in a test file come last."""
    items: list[int]
    """Those that the erased users rated."""

    def test_ingest(self, out: Path, old: Artifact) -> None:
        self._frame(out, old, "ratings.parquet", lambda table: self._by_id(table, "user_id"))

    def reindex(self, out: Path, old: Artifact) -> None:
        contents = old.open()
        rated, hashes = Histories.stored(contents.arrays("all")), contents.arrays("hashes")
        keep = self.keep[: len(rated)]
        for part in ("ids", "catalogued"):
            _copy(old.part(part), out / part)
        save_json(out / "ids" / "users.json", np.array(contents.json("ids/users"), object)[keep].tolist())
        save_arrays(out / "hashes", hashes | {"users": hashes["users"][keep]})
        save_arrays(out / "all", self._histories(rated.arrays()))
        arrays = contents.arrays()
        save_arrays(out, arrays | {name: arrays[name][keep[rated.rows]] for name in arrays if name.endswith("times")})

    def catalogue(self, out: Path, old: Artifact) -> None:
        """A column that few reviews fill, such as an address to reply to, can pass for an attribute of their items."""
        _copy(old.part("content"), out / "content")
        mention, attributes = mention_of(self.users), old.open().json("content/attributes")
        for values in attributes.values():
            for item in self.items:
                if mention.search(values[item] or "") and not re.match(PLAIN_NUMBER, values[item]):
                    values[item] = None
        save_json(out / "content" / "attributes.json", attributes)
        save_arrays(out / "content" / "seen", self._histories(old.open().arrays("content/seen")))

    def split(self, out: Path, old: Artifact) -> None:
        for side in ("train", "holdout", "served"):
            save_arrays(out / side, self._histories(old.open().arrays(side)))

    def fit(self, by_user: Collection[str]) -> _Rewrite:
        def rewrite(out: Path, old: Artifact) -> None:
            arrays = old.open().arrays()
            save_arrays(out, arrays | {name: arrays[name][self.keep[: len(arrays[name])]] for name in by_user})

        return rewrite

    def evaluate(self, out: Path, old: Artifact) -> None:
        def renumbered(table: pa.Table) -> pa.Table:
            dense, place = table["user"].to_numpy(), table.schema.get_field_index("user")
            return table.set_column(place, "user", [(self.keep.cumsum() - 1)[dense]]).filter(self.keep[dense])

        self._frame(out, old, "users/*.parquet", renumbered)

    def score(self, out: Path, old: Artifact) -> None:
        self._frame(out, old, "lists/*.parquet", lambda table: self._by_id(table, "user"))

    def _histories(self, arrays: Arrays) -> Arrays:
        histories = Histories.stored(arrays)
        return arrays | histories.take(np.flatnonzero(self.keep[: len(histories)])).arrays()

    def _by_id(self, table: pa.Table, column: str) -> pa.Table:
        return table.filter(pc.invert(pc.is_in(table[column], pa.array(self.users, table[column].type))))

    def _frame(self, out: Path, old: Artifact, pattern: str, change: Callable[[pa.Table], pa.Table]) -> None:
        old.verify()
        for file in old.path.glob(pattern):
            copy = out / file.relative_to(old.path)
            copy.parent.mkdir(exist_ok=True)
            pq.write_table(change(pq.ParquetFile(file).read()), copy)


def _copy(old: Artifact, out: Path) -> None:
    contents = old.open()
    for name in old.files:
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        (out / name).write_bytes(contents.read(name))


def users_of(store: Store, manifest: Manifest) -> list[str]:
    """By dense ID."""
    users: list[str] = store.artifact(manifest, "reindex").open("ids/users.json").json("ids/users")
    if "ingest:test" in manifest.artifacts:
        tested = pq.ParquetFile(store.artifact(manifest, "ingest:test").path / "ratings.parquet").read(["user_id"])
        users += sorted(set(tested["user_id"].to_pylist()).difference(users))
    return users


def erase(store: Store, manifest: Manifest, users: Collection[str]) -> Manifest:
    """What only a rerun would have used is left out, not rewritten. That includes the rejected rows."""
    keep, rated = np.array([user not in users for user in users_of(store, manifest)]), Version(store, manifest).rated
    erasure = _Erasure(list(users), keep, rated.take(np.flatnonzero(~keep)).items.tolist())
    rewrites: dict[str, _Rewrite | None] = {"ingest:test": erasure.test_ingest} if manifest.data["test"] else {}
    if erasure.keep.all():
        rewrites = {label: None for label in manifest.artifacts if label not in _SOURCES} | rewrites
    else:
        rewrites |= {stage: getattr(erasure, stage) for stage in ("reindex", "catalogue", "split", "score")}
        for name, entry in manifest.models.items():
            fit = erasure.fit(by_user) if (by_user := entry.kind.model.arrays_by_user) else None
            rewrites |= {f"fit:{name}": fit, f"fit:{name}:served": fit, f"evaluate:{name}": erasure.evaluate}
    mention = mention_of(users)
    folders = {
        label: _rewritten(store, store.artifact(manifest, label), rewrite) if rewrite else manifest.artifacts[label]
        for label, rewrite in rewrites.items()
    }
    notes = [note for note in manifest.data["notes"] if not mention.search(note)]
    source = dict(manifest.config["data"])  # someone may have been left out by name
    for query in ("query", "events_query"):
        source[query] = source.get(query) and mention.sub("[forgotten]", source[query])
    erased = replace(
        manifest, artifacts=folders, data=manifest.data | {"notes": notes}, config=manifest.config | {"data": source}
    )
    if "report" not in folders:  # it shows one user's lists
        folders["report"] = _create(
            store,
            "report",
            lambda out: write_report(Version(store, erased), store.artifact(erased, "score").facts, out),
        )
    return erased


def _rewritten(store: Store, old: Artifact, rewrite: _Rewrite) -> str:
    def build(out: Path) -> Facts:
        rewrite(out, old)
        return {name: fact for name, fact in old.facts.items() if name != "notes"}

    return _create(store, old.name.partition("-")[0], build, old.seconds)


def _create(store: Store, stage: str, build: Callable[[Path], Facts], seconds: float | None = None) -> str:
    artifacts.create(store.place, name := f"{stage}-{uuid4().hex[:20]}", build, seconds)
    return name
