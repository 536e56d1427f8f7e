"""Write, sync, rename: a reader sees the old file or the new one, even after a crash."""

import glob
import json
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from uuid import uuid4

from tasteflow.errors import InputError

_DAY = 86_400
_UUID = "[0-9a-f]" * 32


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
        if path.exists():
            draft.touch(0o600)  # so that it is never more open than the file that it replaces
        yield draft
        if path.exists():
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
        draft.write_text(json.dumps(value, indent=1, allow_nan=False), encoding="utf-8")


@contextmanager
def scratch_folder(within: Path) -> Iterator[Path]:
    """Its name is like no name that a person would choose, so that `scratch_folders` finds ours alone."""
    with TemporaryDirectory(prefix=f"tasteflow-{uuid4().hex}-", dir=within, ignore_cleanup_errors=True) as folder:
        yield Path(folder)


def scratch_folders(within: Path) -> list[Path]:
    """Those in use, and those that killed processes left."""
    return list(within.glob(f"tasteflow-{_UUID}-*"))
