"""Artifacts: immutable folders of Parquet, `.npy` and JSON files, each with a list of checksums."""

import hashlib
import json
import mmap
import os
import re
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tasteflow.errors import InputError
from tasteflow.kernels.arrays import Arrays
from tasteflow.store.files import scratch_folder, sync

Facts = dict[str, Any]

_INDEX = "artifact.json"
_FACTS = "facts.json"
_ARRAY_HEADER = re.compile(
    rb"(?s)\x93NUMPY.{4}\{'descr': '(?P<type>[^']+)', 'fortran_order': False, 'shape': (?P<shape>\(.*?\)), \} *\n"
)
"""NumPy's own reader uses `ast`, which before Python 3.11.8 can fail when two threads are in it at once."""
_FILES_AT_ONCE = 8
"""Written, checksummed or synced, so that they wait for the disk together."""


class DamagedArtifact(InputError):
    def __init__(self, path: Path) -> None:
        super().__init__(f"{path} is missing or damaged. Train again on the same data to rebuild it.")


class Artifact:
    """A small reference to an artifact, or to one of its subfolders. Tasks pass these, never arrays."""

    def __init__(self, root: Path, part: str = "") -> None:
        self.root, self.path, self._prefix = root, root / part, f"{part}/" if part else ""
        self._parts: dict[str, Artifact] = {}
        try:
            index = json.loads((root / _INDEX).read_bytes())
            self.seconds: float = index["seconds"]
            self._files: dict[str, dict[str, Any]] = {
                name.removeprefix(self._prefix): {"sha256": record["sha256"], "stamp": record["stamp"]}
                for name, record in index["files"].items()
                if name.startswith(self._prefix)
            }
        except (FileNotFoundError, NotADirectoryError, ValueError, LookupError, TypeError, AttributeError):
            raise DamagedArtifact(root) from None

    def part(self, name: str) -> "Artifact":
        if name not in self._parts:
            self._parts[name] = Artifact(self.root, name)
        return self._parts[name]

    @cached_property
    def digest(self) -> str:
        """Of the contents. Stages downstream are keyed by it, so they rerun only if it changes."""
        return digest_of({name: record["sha256"] for name, record in self._files.items()})

    @cached_property
    def facts(self) -> Facts:
        facts: Facts = json.loads((self.root / _FACTS).read_bytes())
        return facts

    def open(self) -> "Contents":
        return Contents(self.path, self._files)

    def verify(self) -> None:
        present = {
            f"{folder}/{name}"[len(str(self.path)) + 1 :] for folder, _, names in os.walk(self.path) for name in names
        }
        if not present - {_INDEX} <= self._files.keys():
            raise DamagedArtifact(self.root)
        self.open().verify()


class Contents:
    """An artifact's files, mapped at once so that they outlive their deletion, and checked when read."""

    def __init__(self, path: Path, files: Mapping[str, Mapping[str, Any]]) -> None:
        self._path, self._files = path, files
        self._maps: dict[str, mmap.mmap] = {}
        self._unchecked: dict[str, str] = {}
        for name, record in files.items():
            try:
                with (path / name).open("rb") as file:
                    self._maps[name] = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
                    if _stamp(os.fstat(file.fileno())) != record["stamp"]:
                        self._unchecked[name] = record["sha256"]
            except (FileNotFoundError, ValueError):
                raise DamagedArtifact(path / name) from None

    def __reduce__(self) -> tuple[Any, ...]:
        """A cluster's worker maps the same files, from the store that it shares."""
        return Contents, (self._path, self._files)

    def read(self, name: str) -> mmap.mmap:
        expected = self._unchecked.get(name)
        if expected and hashlib.sha256(self._maps[name]).hexdigest() != expected:
            raise DamagedArtifact(self._path / name)
        self._unchecked.pop(name, None)
        return self._maps[name]

    def verify(self) -> None:
        for name in self._files:
            self.read(name)

    def json(self, name: str) -> Any:
        return json.loads(self.read(f"{name}.json")[:])

    def array(self, name: str) -> NDArray[Any]:
        mapped = self.read(f"{name}.npy")
        if not (header := _ARRAY_HEADER.match(mapped)):
            raise DamagedArtifact(self._path / f"{name}.npy")
        shape = [int(size) for size in re.findall(rb"\d+", header["shape"])]
        return np.frombuffer(mapped, header["type"].decode(), offset=header.end()).reshape(shape)

    def arrays(self, part: str = "") -> Arrays:
        """Every array directly in a subfolder, or at the top."""
        paths = [Path(name) for name in self._maps if name.endswith(".npy")]
        return {path.stem: self.array(path.with_suffix("").as_posix()) for path in paths if path.parent == Path(part)}


def find(path: Path) -> Artifact | None:
    """The artifact at `path`, unless it is missing or damaged."""
    try:
        artifact = Artifact(path)
        artifact.verify()
    except DamagedArtifact:
        return None
    return artifact


def create(path: Path, scratch: Path, build: Callable[[Path], Facts], seconds: float | None = None) -> Artifact:
    """Build in a folder under `scratch`, then move it into place whole. A copy keeps its original's `seconds`."""
    with scratch_folder(scratch) as work:
        draft, started = work / "draft", time.perf_counter()
        draft.mkdir()
        save_json(draft / _FACTS, build(draft))
        _seal(draft, seconds or time.perf_counter() - started)
        if path.exists() and not find(path):
            path.rename(work / "damaged")
        try:
            draft.rename(path)
        except OSError:
            if not find(path):  # else another run built the same thing first
                raise
        sync(path.parent)
    return Artifact(path)


def save_arrays(folder: Path, arrays: Arrays) -> None:
    folder.mkdir(parents=True, exist_ok=True)

    def save(name: str) -> None:
        # Not np.save, which leaves a short file and no error if the disk fills on its last write.
        whole = np.ascontiguousarray(arrays[name])
        with (folder / f"{name}.npy").open("wb") as file:
            np.lib.format.write_array_header_1_0(file, np.lib.format.header_data_from_array_1_0(whole))
            file.write(whole.reshape(-1).view(np.uint8).data)

    with ThreadPoolExecutor(_FILES_AT_ONCE) as pool:
        list(pool.map(save, arrays))


def save_json(path: Path, value: Any) -> None:
    path.write_text(json.dumps(value, allow_nan=False), encoding="utf-8")


def digest_of(value: Any, default: Callable[[Any], Any] | None = None) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=default).encode()).hexdigest()


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _seal(folder: Path, seconds: float) -> None:
    paths = sorted(folder.rglob("*"))
    plain = [path for path in paths if path.is_file()]
    with ThreadPoolExecutor(_FILES_AT_ONCE) as pool:
        digests, synced = pool.map(file_digest, plain), pool.map(sync, paths)
        files = {
            path.relative_to(folder).as_posix(): {"sha256": digest, "stamp": _stamp(path.stat())}
            for path, digest in zip(plain, digests, strict=True)
        }
        list(synced)
    save_json(folder / _INDEX, {"seconds": seconds, "files": files})
    sync(folder / _INDEX)
    sync(folder)


def _stamp(status: os.stat_result) -> list[int]:
    """No write or copy leaves this as it was, so a file that still has it need not be hashed."""
    return [status.st_size, status.st_ctime_ns]
