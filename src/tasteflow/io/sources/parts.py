"""Which files under a folder or matching a pattern are parts of the table."""

from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote

from tasteflow.errors import InputError


def is_hidden(found: str, asked: str) -> bool:
    """Whether a name that was not asked for marks it as no data, like _SUCCESS or a job's _temporary folder."""
    return any(part.startswith((".", "_", "~$")) and part not in Path(asked).parts for part in Path(found).parts)


def without_empty(files: Sequence[Path], location: str) -> list[Path]:
    """A job writes an empty file for a partition with no rows. Left in, it would make a dead source look fresh."""
    if filled := [file for file in files if file.stat().st_size]:
        return filled
    raise InputError(f"All that is at {location} is empty." if files else f"There are no files at {location}.")


def partition_folders(file: str | Path) -> list[str]:
    """Those like date=2024-01-02 just above it. Spark, pandas and others store a column in such names."""
    return [*takewhile(lambda name: "=" in name[1:], reversed(Path(file).parent.parts))][::-1]


def partition_of(file: Path) -> dict[str, str | None]:
    pairs = (map(unquote, folder.split("=", 1)) for folder in partition_folders(file))
    return {column: None if value == "__HIVE_DEFAULT_PARTITION__" else value for column, value in pairs}
