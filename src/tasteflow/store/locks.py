"""Locks that the system lets go of when their process dies, however it dies."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def lock(path: Path, shared: bool = False, wait: bool = True) -> Iterator[bool]:
    """Yields whether it was had, which it always is with `wait`."""
    with path.open("a") as file:
        try:
            fcntl.flock(file, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | (0 if wait else fcntl.LOCK_NB))
        except BlockingIOError:
            had = False
        else:
            had = True
        yield had
