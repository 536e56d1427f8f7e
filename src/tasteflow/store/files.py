"""Write, sync, rename: a reader sees the old file or the new one, even after a crash."""

import glob
import hashlib
import json
import os
import shutil
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from uuid import uuid4

from tasteflow.errors import InputError
from tasteflow.paths import exists
from tasteflow.store.locks import lock

UNREADABLE = (FileNotFoundError, json.JSONDecodeError, UnicodeDecodeError, LookupError, TypeError, AttributeError)
"""What a missing or damaged JSON file raises. Not ValueError, which a bucket's refusal is too."""

_FILES_AT_ONCE = 8
_DAY = 86_400
_UUID = "[0-9a-f]" * 32


def at_once[Subject, Result](work: Callable[[Subject], Result], subjects: Iterable[Subject]) -> list[Result]:
    """For files, so that they wait for the disk or the network together."""
    with ThreadPoolExecutor(_FILES_AT_ONCE) as pool:
        return list(pool.map(work, subjects))


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def file_stamp(status: os.stat_result) -> list[int]:
    """No write or copy leaves this as it was, so a file that still has it need not be hashed."""
    return [status.st_size, status.st_ctime_ns]


def mark_as_checked(path: Path, sha256: str) -> None:
    """A copy has another stamp than its original. Its time of writing is set from its checksum instead."""
    os.utime(path, (time.time(), _mark(sha256)))


def is_marked(status: os.stat_result, sha256: str) -> bool:
    return status.st_mtime == _mark(sha256)


def _mark(sha256: str) -> int:
    return int(sha256[:7], 16)


def save_json(path: Path, value: Any) -> None:
    path.write_text(json.dumps(value, allow_nan=False), encoding="utf-8")


def as_json(value: Any) -> bytes:
    return json.dumps(value, indent=1, allow_nan=False).encode()


def sync(path: Path) -> None:
    """Flush a file, or a folder's list of names, to disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a path to write to, which takes the place of `path` if the block succeeds.

    A file that is there already keeps its mode and its owners. A link stays, and its target is replaced.
    """
    path = path.resolve() if path.is_symlink() else path
    if path.is_dir() or not path.parent.is_dir():
        raise InputError(f"Cannot write {path}: " + ("it is a folder." if path.is_dir() else "no such folder."))
    draft = path.with_name(f".{path.name[:100]}.{uuid4().hex}.draft")
    for abandoned in path.parent.glob(f".{glob.escape(path.name[:100])}.{_UUID}.draft"):
        with suppress(OSError):
            if time.time() - abandoned.stat().st_mtime > _DAY:
                abandoned.unlink()
    try:
        if exists(path):
            draft.touch(0o600)  # so that it is never more open than the file that it replaces
        yield draft
        if exists(path):
            _copy_access(path, draft)
        sync(draft)
        draft.replace(path)
        sync(path.parent)
    finally:
        draft.unlink(missing_ok=True)


def _copy_access(source: Path, target: Path) -> None:
    status = source.stat()
    with suppress(OSError):  # the group takes being a member of it, and the owner takes root
        os.chown(target, -1, status.st_gid)
        os.chown(target, status.st_uid, -1)
    shutil.copymode(source, target)


def write_json(path: Path, value: Any) -> None:
    with replacing(path) as draft:
        draft.write_bytes(as_json(value))


@contextmanager
def scratch_folder(within: Path) -> Iterator[Path]:
    """Its name is like no name that a person would choose, so that `scratch_folders` finds ours alone.

    While any is in use, `within` cannot be locked alone.
    """
    within.mkdir(0o770, exist_ok=True)
    name = f"tasteflow-{uuid4().hex}-"
    with lock(within, shared=True), TemporaryDirectory(prefix=name, dir=within, ignore_cleanup_errors=True) as folder:
        yield Path(folder)


def scratch_folders(within: Path) -> list[Path]:
    """Those in use, and those that killed processes left."""
    return list(within.glob(f"tasteflow-{_UUID}-*"))
