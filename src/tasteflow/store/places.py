"""Where a store's files are kept: a folder, or a bucket. A name is a path within the store, with slashes."""

import os
import re
import shutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Any

from tasteflow.errors import InputError
from tasteflow.paths import exists
from tasteflow.store.files import at_once, file_stamp, replacing, save_json, sync
from tasteflow.store.locks import lock

Stamp = list[Any]
"""A file's size, and something that any write changes."""
Index = dict[str, Any]
INDEX, POINTER = "artifact.json", "current.json"


class Place(ABC):
    address: str
    root: Path
    """On this machine: the store itself, or a private folder for copies, scratch work and secrets."""
    is_shared_disk: bool
    """Whether other machines work in that same folder."""

    def __reduce__(self) -> tuple[Any, ...]:
        return place_at, (self.address,)

    @abstractmethod
    def create(self) -> None:
        """Makes it a store, unless it is one."""

    @abstractmethod
    def read(self, name: str) -> bytes:
        """Raises FileNotFoundError."""

    @abstractmethod
    def write(self, name: str, data: bytes, private: bool = False) -> None:
        """A reader sees the old file or the new one."""

    @abstractmethod
    def update(self, name: str, change: Callable[[bytes | None], bytes]) -> None:
        """The same, for the holder of a lock."""

    @abstractmethod
    def changed(self, name: str) -> object:
        """Differs after every write, and is None if there is no such file. It is cheap enough for each query."""

    @abstractmethod
    def names(self, folder: str) -> list[str] | None:
        """What is directly in it, or None if there is no such folder."""

    @abstractmethod
    def stamps(self, folder: str) -> dict[str, Stamp]:
        """Of every file under it, by its name from there."""

    @abstractmethod
    def remove(self, name: str) -> int:
        """A file or a whole folder, if it is there. Returns the bytes freed."""

    @abstractmethod
    def locked(self, name: str, shared: bool, wait: bool) -> AbstractContextManager[bool]:
        """Yields whether the lock was had, which it always is with `wait`."""

    @abstractmethod
    def put(self, name: str, file: Path) -> None:
        """Moves a finished file there."""

    @abstractmethod
    def commit(self, folder: str, draft: Path, index: Index, is_there: Callable[[], bool]) -> None:
        """Makes `draft` the artifact at `folder`, whole or not at all, unless a good one `is_there` already."""

    # A folder needs none of the rest.

    def fetch(self, folder: str, files: Mapping[str, Mapping[str, Any]]) -> None:  # noqa: B027
        """Sees that `root` has checked copies of these files of an artifact."""

    def local(self, name: str) -> Path:
        """A file to show to a person. It does not exist if the store has none."""
        return self.root / name

    def drop_copy(self, name: str) -> None:  # noqa: B027
        """So that it is fetched again."""

    def trim_copies(self, forgetting: object) -> None:  # noqa: B027
        """Removes this machine's copies of what the store no longer has."""


def place_at(address: str | os.PathLike[str]) -> Place:
    # A Path has already made s3:// into s3:/, which must not become a folder.
    if re.match(r"s3:/|[a-z][a-z0-9+.:-]+://", os.fspath(address)):
        from tasteflow.store.bucket import bucket_at

        return bucket_at(re.sub("^s3:/+", "s3://", os.fspath(address)))
    return Folder(Path(os.path.expanduser(address)).absolute())  # noqa: PTH111  (pathlib raises for ~x)


class Folder(Place):
    is_shared_disk = True

    def __init__(self, root: Path) -> None:
        self.root, self.address = root, str(root)

    def create(self) -> None:
        try:
            # It holds every rating. A folder that is there already may be shared on purpose, with a group.
            self.root.mkdir(0o700, parents=True, exist_ok=True)
            for folder in ("artifacts", "scratch", "versions"):
                (self.root / folder).mkdir(0o770, exist_ok=True)
        except (NotADirectoryError, FileExistsError, PermissionError) as error:
            raise InputError(f"Cannot make a store at {self.root}: {error.strerror}.") from None

    def read(self, name: str) -> bytes:
        try:
            return (self.root / name).read_bytes()
        except NotADirectoryError:
            raise FileNotFoundError(self.root / name) from None

    def write(self, name: str, data: bytes, private: bool = False) -> None:
        (path := self.root / name).parent.mkdir(0o770, exist_ok=True)
        with replacing(path) as draft:
            if private:
                draft.touch(0o660)
            draft.write_bytes(data)

    def update(self, name: str, change: Callable[[bytes | None], bytes]) -> None:
        self.write(name, change(self.read(name) if exists(self.root / name) else None))

    def changed(self, name: str) -> object:
        try:
            return os.stat(f"{self.address}/{name}").st_mtime_ns  # noqa: PTH116  (pathlib takes five times as long)
        except FileNotFoundError, NotADirectoryError:
            return None

    def names(self, folder: str) -> list[str] | None:
        try:
            return [path.name for path in (self.root / folder).iterdir()]
        except FileNotFoundError, NotADirectoryError:
            return None

    def stamps(self, folder: str) -> dict[str, Stamp]:
        top, found = str(self.root / folder), {}
        for path in (f"{within}/{name}" for within, _, names in os.walk(top) for name in names):
            with suppress(FileNotFoundError):
                found[path[len(top) + 1 :]] = file_stamp(os.stat(path))  # noqa: PTH116
        return found

    def remove(self, name: str) -> int:
        if (path := self.root / name).is_dir():
            size: int = sum(stamp[0] for stamp in self.stamps(name).values())
            shutil.rmtree(path)
        else:
            size = path.stat().st_size if exists(path) else 0
            path.unlink(missing_ok=True)
        return size

    def locked(self, name: str, shared: bool, wait: bool) -> AbstractContextManager[bool]:
        return lock(self.root / f"{name}.lock", shared, wait)

    def put(self, name: str, file: Path) -> None:
        sync(file)
        sync(file.replace(self.root / name).parent)

    def commit(self, folder: str, draft: Path, index: Index, is_there: Callable[[], bool]) -> None:
        path = self.root / folder
        save_json(draft / INDEX, index)
        at_once(sync, [*draft.rglob("*"), draft])
        if path.exists() and not is_there():
            with suppress(FileNotFoundError):  # another run is replacing it too
                path.rename(draft.with_name("replaced"))
        try:
            draft.rename(path)
        except OSError:
            if not is_there():  # else another run built the same thing first
                raise
        sync(path.parent)
