"""Locks that the system lets go of when their process dies, however it dies."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def lock(path: Path, shared: bool = False, wait: bool = True) -> Iterator[bool]:
    """On a file, which is made if need be, or a folder. Yields whether it was had, which it always is with `wait`."""
    descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR | os.O_CREAT, 0o666)
    try:
        try:
            fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | (0 if wait else fcntl.LOCK_NB))
        except BlockingIOError:
            had = False
        else:
            had = True
        yield had
    finally:
        os.close(descriptor)
