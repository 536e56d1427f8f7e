"""Whether a file is there, for code that would lose data if it were wrong.

pathlib answers False on any error, such as a missing permission or a failing network disk. These raise it.
"""

import stat
from pathlib import Path


def exists(path: Path) -> bool:
    return _mode(path) is not None


def is_file(path: Path) -> bool:
    return stat.S_ISREG(_mode(path) or 0)


def _mode(path: Path) -> int | None:
    try:
        return path.stat().st_mode
    except FileNotFoundError, NotADirectoryError:
        return None
