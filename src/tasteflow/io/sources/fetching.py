"""From where the settings say that a table is, to local files known by their contents."""

import glob
from dataclasses import dataclass
from pathlib import Path

from tasteflow.config.secrets import is_postgres, is_url
from tasteflow.errors import InputError, TransientError
from tasteflow.io.formats import movielens
from tasteflow.io.formats.table import require_file
from tasteflow.io.sources.parts import is_hidden, partition_of, without_empty
from tasteflow.paths import is_file
from tasteflow.store.artifacts import digest_of
from tasteflow.store.files import file_digest


@dataclass(frozen=True)
class Source:
    files: tuple[Path, ...]
    stamps: tuple[tuple[int, int], ...]
    digest: str
    is_local: bool = True
    partitions: tuple[dict[str, str | None], ...] = ()

    @classmethod
    def of(cls, *files: Path, is_local: bool = True, in_folders: bool = False) -> Source:
        for file in files:
            require_file(file)
        stamps = tuple(map(_stamp, files))
        # A file's name is in the rejects, and its ending can decide how it is read.
        partitions = tuple(map(partition_of, files if in_folders else ()))
        source = cls(
            files,
            stamps,
            digest_of([partitions, [(file.name, file_digest(file)) for file in files]]),
            is_local,
            partitions,
        )
        source.require_unchanged()
        return source

    @property
    def modified(self) -> float | None:
        return max(time for _, time in self.stamps) / 1e9 if self.is_local else None

    def require_unchanged(self) -> None:
        """What was read must be what the key was made from, or the cache would keep the wrong rows."""
        for file, stamp in zip(self.files, self.stamps, strict=True):
            if not file.exists() or _stamp(file) != stamp:
                raise TransientError(f"{file} changed while it was being read.")


@dataclass(frozen=True)
class ItemsFile:
    source: Source
    key_col: str | None = None
    name_col: str | None = None
    required: bool = True
    """False for one that merely lies beside the ratings."""


def _stamp(file: Path) -> tuple[int, int]:
    status = file.stat()
    return status.st_size, status.st_mtime_ns


def fetch(location: str, query: str | None, folder: Path) -> Source:
    """What is not local is copied into `folder`."""
    if is_postgres(location):
        from tasteflow.io.postgres import save_query

        if not query:
            raise InputError("A PostgreSQL source needs a `query` under [data], or --query; items need `items_query`.")
        save_query(location, query, folder / "the query")
        return Source.of(folder / "the query", is_local=False)
    if is_url(location):
        from tasteflow.io.sources.downloads import download

        return Source.of(*without_empty(download(location, folder), location), is_local=False, in_folders=True)
    return Source.of(*local_files(location), in_folders=not Path(location).is_file())


def local_files(location: str) -> list[Path]:
    """The file; or the parts of the table under a folder or matching a pattern."""
    path = Path(location)
    if path.is_dir() and (ratings := movielens.ratings_among({file.name for file in path.iterdir()})):
        return [path / ratings]
    if path.is_dir():
        found = path.rglob("*")
    elif not path.exists() and glob.escape(location) != location:
        found = Path(path.anchor).glob(str(path.relative_to(path.anchor)))
    else:
        require_file(path)
        return [path]
    parts = sorted(file for file in found if not is_hidden(str(file), location) and is_file(file))
    return without_empty(parts, location)
