"""Artifacts: immutable folders of Parquet, `.npy` and JSON files, each with an index of their checksums."""

import hashlib
import json
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tasteflow.kernels.lazy import lazy_property
from tasteflow.paths import is_file
from tasteflow.store.contents import Contents, DamagedArtifact, Records
from tasteflow.store.files import UNREADABLE, at_once, file_digest, file_stamp, save_json, scratch_folder
from tasteflow.store.packing import PACKED
from tasteflow.store.places import INDEX, Index, Place

Facts = dict[str, Any]

FACTS = "facts.json"
DROPPED = "dropped"
"""This file marks an artifact of which only the index and the facts were kept. It still stands in keys."""


class Artifact:
    """A small reference to an artifact, or to one of its subfolders. Tasks pass these, never arrays."""

    def __init__(self, place: Place, name: str, part: str = "", index: Index | None = None) -> None:
        self.place, self.name, self._part = place, name, part
        self._parts: dict[str, Artifact] = {}
        self._index = index or self._read_index()
        self.is_dropped = False
        """As `verify` found it."""

    def __reduce__(self) -> tuple[Any, ...]:
        return Artifact, (self.place, self.name, self._part)

    def _read_index(self) -> Index:
        try:
            index = json.loads(self.place.read(f"artifacts/{self.name}/{INDEX}"))
            files = {name: {"sha256": each["sha256"], "stamp": each["stamp"]} for name, each in index["files"].items()}
            return {"seconds": index["seconds"], "upload": index.get("upload", ""), "files": files}
        except UNREADABLE:
            raise DamagedArtifact(f"{self.place.address}/artifacts/{self.name}") from None

    def reload(self) -> None:
        """Once one that was dropped has been built again."""
        self._index, self.is_dropped = self._read_index(), False

    @property
    def seconds(self) -> float:
        return float(self._index["seconds"])

    @property
    def folder(self) -> str:
        """Its name in the store. In a bucket, each upload has a folder of its own beside the index."""
        return "/".join(filter(None, ["artifacts", self.name, self._index["upload"], self._part]))

    @property
    def files(self) -> Records:
        prefix = f"{self._part}/" if self._part else ""
        return {name[len(prefix) :]: each for name, each in self._index["files"].items() if name.startswith(prefix)}

    @property
    def path(self) -> Path:
        """On this machine, for files that are read by name, such as Parquet. Those are never packed."""
        self.place.fetch(self.folder, self.files)
        return self.place.root / self.folder

    def part(self, name: str) -> Artifact:
        if name not in self._parts:
            self._parts[name] = Artifact(self.place, self.name, name, self._index)
        return self._parts[name]

    @lazy_property
    def digest(self) -> str:
        """Of the contents. Stages downstream are keyed by it, so they rerun only if it changes."""
        return digest_of({name: record["sha256"] for name, record in self.files.items()})

    @lazy_property
    def facts(self) -> Facts:
        facts: Facts = self.open(FACTS).json("facts")
        return facts

    def open(self, *names: str) -> Contents:
        """Those files, or else all."""
        files = {name: record for name, record in self.files.items() if not names or name in names}
        self.place.fetch(self.folder, files)
        return Contents(self.place.root / self.folder, files)

    def verify(self) -> None:
        """A file that is just as it was written is not read."""
        found, files = self.place.stamps(self.folder), self.files
        self.is_dropped = DROPPED in found
        wanted, present = [FACTS] if self.is_dropped else files, {name.removesuffix(PACKED) for name in found}
        if not set(wanted) <= present <= {*files, INDEX, DROPPED}:
            raise DamagedArtifact(f"{self.place.address}/{self.folder}")
        if doubtful := [name for name in wanted if found.get(name) != files[name]["stamp"]]:
            for name in found.keys() & doubtful:
                self.place.drop_copy(f"{self.folder}/{name}")
            self.open(*doubtful).verify()


def find(place: Place, name: str, dropped_too: bool = False) -> Artifact | None:
    """None if it is missing or damaged."""
    try:
        artifact = Artifact(place, name)
        artifact.verify()
    except DamagedArtifact:
        return None
    return artifact if dropped_too or not artifact.is_dropped else None


def create(place: Place, name: str, build: Callable[[Path], Facts], seconds: float | None = None) -> None:
    """Build in a scratch folder, then put it in place whole. A copy keeps its original's `seconds`."""
    with scratch_folder(place.root / "scratch") as work:
        draft, started = work / "draft", time.perf_counter()
        draft.mkdir()
        save_json(draft / FACTS, build(draft))
        index: Index = {"seconds": seconds or time.perf_counter() - started}
        paths = sorted(path for path in draft.rglob("*") if is_file(path))
        index["files"] = {
            path.relative_to(draft).as_posix(): {"sha256": digest, "stamp": file_stamp(path.stat())}
            for path, digest in zip(paths, at_once(file_digest, paths), strict=True)
        }
        place.commit(f"artifacts/{name}", draft, index, lambda: bool(find(place, name)))


def digest_of(value: Any, default: Callable[[Any], Any] | None = None) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=default).encode()).hexdigest()
