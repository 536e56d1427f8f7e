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


def sync(path: Path) -> None:
    """Flush a file, or a folder's list of names, to disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a path to write to, which takes the place of `path` if the block succeeds."""
    if path.is_dir() or not path.parent.is_dir():
        raise InputError(f"Cannot write {path}: " + ("it is a folder." if path.is_dir() else "no such folder."))
    draft = path.with_name(f".{path.name[:100]}.{uuid4().hex}.draft")
    for abandoned in path.parent.glob(f".{glob.escape(path.name[:100])}.*.draft"):
        with suppress(OSError):
            if time.time() - abandoned.stat().st_mtime > _DAY:
                abandoned.unlink()
    try:
        yield draft
        if path.exists():
            shutil.copymode(path, draft)
        sync(draft)
        draft.replace(path)
        sync(path.parent)
    finally:
        draft.unlink(missing_ok=True)


def write_json(path: Path, value: Any) -> None:
    with replacing(path) as draft:
        draft.write_text(json.dumps(value, indent=1, allow_nan=False), encoding="utf-8")


@contextmanager
def scratch_folder(within: Path) -> Iterator[Path]:
    """If the process is killed, `gc` knows it by its name."""
    with TemporaryDirectory(prefix="tasteflow-", dir=within, ignore_cleanup_errors=True) as folder:
        yield Path(folder)
