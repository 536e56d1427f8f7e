"""Folders outside the store that are this user's alone, for code that gets run and for secrets."""

import os
import stat
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal

_HOMES = {"cache": ("XDG_CACHE_HOME", "~/.cache"), "state": ("XDG_STATE_HOME", "~/.local/state")}


def private_folders(purpose: str, kind: Literal["cache", "state"] = "cache") -> Iterator[Path]:
    """In the user's home, and then in the temporary folder. Each is made only when it is asked for.

    One is passed over if anyone else could write to it, or swap a folder above it.
    """
    user, (variable, usual) = os.geteuid(), _HOMES[kind]
    for home in (os.environ.get(variable) or usual, None):
        with suppress(OSError, RuntimeError):  # no such folder, or none that can be written
            folder = Path(home or tempfile.gettempdir()).expanduser().resolve() / f"tasteflow-{purpose}-{user}"
            folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            folder.mkdir(mode=0o700, exist_ok=True)
            own, above = folder.lstat(), [parent.stat() for parent in folder.parents]
            private = own.st_uid == user and stat.S_ISDIR(own.st_mode) and not own.st_mode & 0o077
            fixed_in_place = all(
                each.st_uid in (0, user) and (each.st_mode & stat.S_ISVTX or not each.st_mode & 0o022) for each in above
            )
            if private and fixed_in_place and os.access(folder, os.W_OK):
                yield folder
