"""From where the settings say that a table is, to local files known by their contents."""

import glob
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from tasteflow.errors import InputError, TransientError
from tasteflow.passwords import is_postgres, is_url, redact, reveal
from tasteflow.readers import movielens
from tasteflow.readers.table import require_file
from tasteflow.store.artifacts import digest_of, file_digest


@dataclass(frozen=True)
class Source:
    files: tuple[Path, ...]
    stamps: tuple[tuple[int, int], ...]
    digest: str
    is_local: bool = True

    @classmethod
    def of(cls, *files: Path, is_local: bool = True) -> "Source":
        for file in files:
            require_file(file)
        stamps = tuple(map(_stamp, files))
        # A file's name is in the rejects, and its ending can decide how it is read.
        source = cls(files, stamps, digest_of([(file.name, file_digest(file)) for file in files]), is_local)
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


def _stamp(file: Path) -> tuple[int, int]:
    status = file.stat()
    return status.st_size, status.st_mtime_ns


def fetch(location: str, query: str | None, folder: Path) -> Source:
    """What is not local is copied into `folder`."""
    if is_postgres(location):
        from tasteflow.postgres import save_query

        if not query:
            raise InputError("A PostgreSQL source needs a `query` under [data], or --query.")
        save_query(location, query, folder / "the query")
        return Source.of(folder / "the query", is_local=False)
    if is_url(location):
        return Source.of(*_download(location, folder), is_local=False)
    return Source.of(*local_files(location))


def local_files(location: str) -> list[Path]:
    """The file; or those under a folder or matching a pattern, by name, less hidden ones and markers like _SUCCESS."""
    path = Path(location)
    if path.is_dir() and (ratings := movielens.ratings_among({file.name for file in path.iterdir()})):
        return [path / ratings]
    if path.is_dir():
        found = [file for file in path.rglob("*") if not _is_hidden(str(file), location)]
    elif not path.exists() and glob.escape(location) != location:
        matches = Path(path.anchor).glob(str(path.relative_to(path.anchor)))
        found = [file for file in matches if not _is_hidden(str(file), location)]
    else:
        require_file(path)
        return [path]
    if not (files := sorted(file for file in found if file.is_file())):
        raise InputError(f"There are no files at {location}.")
    return files


def _is_hidden(found: str, asked: str) -> bool:
    """Whether a part that was not asked for by name is, like a job's unfinished _temporary folder."""
    return any(part.startswith((".", "_", "~$")) and part not in Path(asked).parts for part in Path(found).parts)


def _download(url: str, folder: Path) -> list[Path]:
    from fsspec.core import url_to_fs

    address = reveal(url)
    try:
        system, path = url_to_fs(address, skip_instance_cache=True)
        if address.lower().startswith("http"):
            names = {path: Path(urlsplit(path).path).name or "download"}
        else:
            found = system.glob(path) if "*" in path else system.find(path)
            names = {each: Path(each).name for each in sorted(found) if not _is_hidden(each, path)}
        if not names:
            raise FileNotFoundError
        copies = [folder / str(number) / name for number, name in enumerate(names.values())]
        for remote, copy in zip(names, copies, strict=True):
            copy.parent.mkdir(exist_ok=True)
            system.get_file(remote, str(copy))
        return copies
    except Exception as error:  # each file system has errors of its own
        status = getattr(error, "status", None)
        lasting = isinstance(error, FileNotFoundError | PermissionError | ImportError | ValueError)
        lasting = lasting or (isinstance(status, int) and 400 <= status < 500 and status not in (408, 429))
        cause = f"HTTP status {status}" if status else redact(str(error), url)
        cause = "there is no such file" if isinstance(error, FileNotFoundError) else cause or type(error).__name__
    # Raised out here, so that the library's own error, which may quote the password, is not chained to it.
    raise (InputError if lasting else TransientError)(f"Cannot read {url}: {cause}.")
