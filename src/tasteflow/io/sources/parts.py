"""Which files under a folder or matching a pattern are parts of the table."""

from collections.abc import Sequence
from pathlib import Path

from tasteflow.errors import InputError


def is_hidden(found: str, asked: str) -> bool:
    """Whether a name that was not asked for marks it as no data, like _SUCCESS or a job's _temporary folder."""
    return any(part.startswith((".", "_", "~$")) and part not in Path(asked).parts for part in Path(found).parts)


def without_empty(files: Sequence[Path], location: str) -> list[Path]:
    """A job writes an empty file for a partition with no rows. Left in, it would make a dead source look fresh."""
    if filled := [file for file in files if file.stat().st_size]:
        return filled
    raise InputError(f"All that is at {location} is empty." if files else f"There are no files at {location}.")
