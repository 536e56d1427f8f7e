"""The objects under one prefix of an S3 bucket, through s3fs, with errors that say what went wrong."""

import platform
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from tasteflow.errors import InputError, TransientError
from tasteflow.kernels.lazy import lazy_property

_LOST_RACES = ("PreconditionFailed", "ConditionalRequestConflict", "NoSuchKey")
_LASTING = ("NoCredentialsError", "PartialCredentialsError", "ParamValidationError", "ProfileNotFound")
_PART_BYTES, _PARTS_AT_ONCE = 16 << 20, 2
"""Several files move at once too, and each part is held in memory."""


class Listed(NamedTuple):
    size: int
    etag: str
    written: datetime
    """By the server's clock."""


class Objects:
    def __init__(self, address: str) -> None:
        self.address = address
        self._bucket, _, prefix = address.removeprefix("s3://").partition("/")
        self._prefix = f"{prefix}/" if prefix else ""

    @lazy_property
    def _system(self) -> Any:
        try:
            from s3fs import S3FileSystem
        except ImportError:
            raise InputError("A store on S3 needs s3fs. Install it with: pip install '.[s3]'") from None
        return S3FileSystem(use_listings_cache=False, skip_instance_cache=True, max_concurrency=_PARTS_AT_ONCE)

    def read(self, name: str) -> bytes:
        with self._explaining():
            return bytes(self._system.cat_file(self._path(name), max_concurrency=1))

    def write(self, name: str, data: bytes) -> None:
        self._call("put_object", Key=self._prefix + name, Body=data)

    def swap(self, name: str, data: bytes, etag: str | None) -> str | None:
        """Writes only over the object with that ETag, or with None only where there is none. Gives the new ETag."""
        condition = {"IfMatch": etag} if etag else {"IfNoneMatch": "*"}
        with self._explaining():
            try:
                return str(self._ask("put_object", Key=self._prefix + name, Body=data, **condition)["ETag"])
            except OSError as error:
                if _code(error) in _LOST_RACES:
                    return None
                raise

    def etag(self, name: str) -> str | None:
        with suppress(FileNotFoundError):
            return str(self._call("head_object", Key=self._prefix + name)["ETag"])
        return None

    def size(self, name: str) -> int:
        with suppress(FileNotFoundError):
            return int(self._call("head_object", Key=self._prefix + name)["ContentLength"])
        return 0

    def under(self, folder: str) -> dict[str, Listed]:
        """Every object, by its name from there. A console makes a folder by writing a key that ends in a slash."""
        return {
            each["Key"][len(self._prefix + folder) + 1 :]: Listed(each["Size"], each["ETag"], each["LastModified"])
            for page in self._pages(folder)
            for each in page.get("Contents", ())
            if not each["Key"].endswith("/")
        }

    def delete(self, name: str) -> None:
        with suppress(FileNotFoundError):
            self._call("delete_object", Key=self._prefix + name)

    def upload(self, file: Path, name: str) -> None:
        with self._explaining():
            self._system.put_file(str(file), self._path(name), chunksize=_PART_BYTES)

    def download(self, name: str, file: Path) -> None:
        with self._explaining():
            self._system.get_file(self._path(name), str(file), chunksize=_PART_BYTES)

    def _path(self, name: str) -> str:
        return f"{self._bucket}/{self._prefix}{name}"

    def _pages(self, folder: str) -> Iterator[dict[str, Any]]:
        options: dict[str, str] = {}
        while True:
            yield (page := self._call("list_objects_v2", Prefix=f"{self._prefix}{folder}/", **options))
            if not page.get("IsTruncated"):
                return
            options["ContinuationToken"] = page["NextContinuationToken"]

    def _call(self, method: str, **arguments: Any) -> Any:
        with self._explaining():
            return self._ask(method, **arguments)

    def _ask(self, method: str, **arguments: Any) -> Any:
        return self._system.call_s3(method, Bucket=self._bucket, **arguments)

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except Exception as error:  # botocore's and aiohttp's errors have no base in common
            if _code(error) == "NoSuchBucket":
                raise InputError(f"There is no bucket {self._bucket!r} for the store {self.address}.") from None
            if isinstance(error, FileNotFoundError):
                raise
            lasting = isinstance(error, PermissionError) or type(error).__name__ in _LASTING
            advice = f" Check the AWS credentials on {platform.node()}, and what they may do there." * lasting
            cause = str(error).rstrip(".") or type(error).__name__
            raise (InputError if lasting else TransientError)(
                f"Cannot use the store {self.address}: {cause}.{advice}"
            ) from None


def _code(error: Exception) -> str | None:
    """s3fs raises a built-in error, from botocore's."""
    code: str | None = (getattr(error.__cause__, "response", None) or {}).get("Error", {}).get("Code")
    return code
