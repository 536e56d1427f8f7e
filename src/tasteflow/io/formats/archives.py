"""gzip and zip."""

import gzip
import re
import zipfile
import zlib
from pathlib import Path
from typing import IO

from tasteflow.errors import InputError, TransientError, quoted
from tasteflow.io.formats import limits, movielens
from tasteflow.io.formats.table import Purpose

_ZIP, _GZIP, _OLD_EXCEL = b"PK\x03\x04", b"\x1f\x8b", b"\xd0\xcf\x11\xe0"
_NOT_DATA = re.compile(r"(^|/)(\.|_|readme|licen[cs]e)|/$", re.IGNORECASE)


def signature(path: Path) -> bytes:
    """The first bytes, which tell a binary format."""
    with path.open("rb") as file:
        return file.read(4)


def is_workbook(path: Path) -> bool:
    if signature(path) != _ZIP or not zipfile.is_zipfile(path):
        return signature(path) == _OLD_EXCEL
    with zipfile.ZipFile(path) as archive:
        return not {"[Content_Types].xml", "content.xml"}.isdisjoint(archive.namelist())


def unpack(path: Path, copy: Path, purpose: Purpose) -> tuple[Path, str]:
    """The file to read, which is `copy` if `path` is an archive; and its name."""
    try:
        if signature(path).startswith(_GZIP):
            with gzip.open(path) as packed:
                return _copy(packed, copy, path), path.name  # type: ignore[arg-type]
        if signature(path) == _ZIP and not is_workbook(path):
            with zipfile.ZipFile(path) as archive, archive.open(member := _member(archive, path, purpose)) as stream:
                return _copy(stream, copy, path), Path(member).name
    except (EOFError, zlib.error, gzip.BadGzipFile, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is cut short or damaged: {error}.") from None
    except RuntimeError:
        raise InputError(f"{path} is encrypted, or packed in an unusual way. Unpack it first.") from None
    return path, path.name


def gunzip_in_place(download: Path) -> None:
    """Done at once, as one that was cut off is worth fetching again, and as gzip's header has the time of day in it."""
    if signature(download).startswith(_GZIP):
        packed = download.rename(download.with_name(f"{download.name}.gz"))
        try:
            with gzip.open(packed) as stream:
                _copy(stream, download, packed)  # type: ignore[arg-type]
        except EOFError, zlib.error, gzip.BadGzipFile:
            raise TransientError("the download is cut short or damaged") from None
        packed.unlink()


def _member(archive: zipfile.ZipFile, path: Path, purpose: Purpose) -> str:
    members = [name for name in archive.namelist() if not _NOT_DATA.search(name)]
    by_name = {Path(name).name: name for name in members}
    if ratings := movielens.ratings_among(by_name):
        return by_name[movielens.TITLE_FILES[ratings] if purpose == "items" else ratings]
    if len(members) != 1:
        raise InputError(f"{path} holds {len(members)} files, not one: {quoted(members)}. Unpack it and name the one.")
    return members[0]


def _copy(packed: IO[bytes], copy: Path, archive: Path) -> Path:
    most = max(limits.WORKBOOK_BYTES, limits.EXPANSION * archive.stat().st_size)
    with copy.open("wb") as file:
        while chunk := packed.read(1 << 22):
            if file.write(chunk) and file.tell() > most:
                raise InputError(f"{archive} unpacks to over {limits.EXPANSION} times its size, which is the limit.")
    return copy
