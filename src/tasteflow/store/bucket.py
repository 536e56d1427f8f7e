"""A store in an S3 bucket. Each machine maps checked copies of the artifacts that it uses, in a private folder.

An artifact's files go into a folder that is new for each upload, and it exists once its index names that folder. So two
runs that build the same one never mix their files, and a copy never goes out of date.
"""

import hashlib
import json
import os
import re
import shutil
import time
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, suppress
from functools import cache
from pathlib import Path
from typing import Any
from uuid import uuid4

from tasteflow.errors import InputError, TransientError
from tasteflow.folders import private_folders
from tasteflow.kernels.lazy import lazy_property
from tasteflow.store.contents import DamagedArtifact
from tasteflow.store.files import at_once, file_digest, is_marked, mark_as_checked, replacing, scratch_folders, sync
from tasteflow.store.leases import Leases
from tasteflow.store.locks import lock
from tasteflow.store.objects import Objects
from tasteflow.store.packing import PACKED
from tasteflow.store.places import INDEX, POINTER, Folder, Index, Place, Stamp

_ADDRESS = re.compile(r"s3://[a-z0-9][a-z0-9.-]+(/(?!\.\.?(/|$))[^/?#*\\]+)*")
_STALE_SECONDS = 0.5
"""How long `changed` repeats its last answer."""
_MARK = "versions/.store"


def bucket_at(address: str) -> Bucket:
    if not _ADDRESS.fullmatch(address := address.rstrip("/")):
        raise InputError("A store is a folder, or an address such as s3://bucket/prefix, with no keys in it.")
    endpoint = os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL", "")
    return _bucket(address, endpoint)


@cache
def _bucket(address: str, endpoint: str) -> Bucket:
    """One for the process, as it knows which leases that holds."""
    return Bucket(address, endpoint)


class Bucket(Place):
    is_shared_disk = False

    def __init__(self, address: str, endpoint: str) -> None:
        self.address, self._endpoint = address, endpoint
        self._objects = Objects(address)
        self._leases = Leases(self._objects)
        self._asked: dict[str, tuple[float, str | None]] = {}

    @lazy_property
    def root(self) -> Path:
        for folder in private_folders("stores", "state"):
            root = folder / hashlib.sha256(f"{self._endpoint} {self.address}".encode()).hexdigest()[:16]
            for part in ("artifacts", "scratch"):
                (root / part).mkdir(parents=True, exist_ok=True)
            return root
        raise InputError(f"There is no private folder for copies of {self.address}. Name one in XDG_STATE_HOME.")

    def create(self) -> None:
        if not self._objects.etag(_MARK):
            # Without conditional writes, two runs could each take the other's place.
            self._objects.write(_MARK, b"tasteflow")
            if any(self._objects.swap(_MARK, b"tasteflow", etag) for etag in (None, f'"{"0" * 32}"')):
                self._objects.delete(_MARK)
                raise InputError(f"The server of {self.address} ignores conditional writes, which a store needs.")

    def read(self, name: str) -> bytes:
        return self._objects.read(name)

    def write(self, name: str, data: bytes, private: bool = False) -> None:
        self._leases.require()
        self._objects.write(name, data)
        self._asked.pop(name, None)

    def update(self, name: str, change: Callable[[bytes | None], bytes]) -> None:
        etag = self._objects.etag(name)
        data = change(self.read(name) if etag else None)
        self._leases.require()
        if not self._objects.swap(name, data, etag):
            raise TransientError(f"Another process changed {self.address}/{name} meanwhile. Run this again.")

    def changed(self, name: str) -> object:
        asked, etag = self._asked.get(name, (-_STALE_SECONDS, None))
        if (now := time.monotonic()) - asked >= _STALE_SECONDS:
            self._asked[name] = (now, etag := self._objects.etag(name))
        return etag

    def names(self, folder: str) -> list[str] | None:
        # From the objects themselves, as some servers go on listing a folder that has been emptied.
        return list({name.partition("/")[0] for name in self._objects.under(folder)}) or None

    def stamps(self, folder: str) -> dict[str, Stamp]:
        return {name: [listed.size, listed.etag] for name, listed in self._objects.under(folder).items()}

    def remove(self, name: str) -> int:
        self._leases.require()
        inside = self._objects.under(name)
        size = sum(each.size for each in inside.values()) if inside else self._objects.size(name)
        if INDEX in inside:  # first, so that a kill leaves no part of an artifact that seems whole
            self._objects.delete(f"{name}/{INDEX}")
        at_once(self._objects.delete, [f"{name}/{each}" for each in inside] or [name])
        self.drop_copy(name)
        return size

    def locked(self, name: str, shared: bool, wait: bool) -> AbstractContextManager[bool]:
        return self._leases.taking(name, shared, wait)

    def put(self, name: str, file: Path) -> None:
        self._leases.require()
        self._objects.upload(file, name)

    def commit(self, folder: str, draft: Path, index: Index, is_there: Callable[[], bool]) -> None:
        upload, files = uuid4().hex, index["files"]
        at_once(lambda name: self._objects.upload(draft / name, f"{folder}/{upload}/{name}"), files)
        stamps = self.stamps(f"{folder}/{upload}")
        records = {name: record | {"stamp": stamps[name]} for name, record in files.items()}
        written = json.dumps(index | {"upload": upload, "files": records}).encode()
        while True:
            if (etag := self._objects.etag(f"{folder}/{INDEX}")) and is_there():
                return  # another run built it first, and `gc` removes this upload
            self._leases.require()
            if self._objects.swap(f"{folder}/{INDEX}", written, etag):
                break
        at_once(lambda name: self._keep(draft / name, f"{folder}/{upload}/{name}", files[name]["sha256"]), files)

    def fetch(self, folder: str, files: Mapping[str, Mapping[str, Any]]) -> None:
        if missing := [name for name, each in files.items() if not self._has(f"{folder}/{name}", each["sha256"])]:
            at_once(lambda name: self._download(f"{folder}/{name}", files[name]["sha256"]), missing)

    def _has(self, name: str, sha256: str) -> bool:
        for ending in ("", PACKED):
            with suppress(FileNotFoundError):
                if is_marked((self.root / (name + ending)).stat(), sha256):
                    return True
                self.drop_copy(name + ending)
        return False

    def _download(self, name: str, sha256: str) -> None:
        """The draft is beside its copy, so one that a kill leaves goes when the artifact does."""
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        for ending in ("", PACKED):
            with suppress(FileNotFoundError), replacing(self.root / (name + ending)) as draft:
                self._objects.download(name + ending, draft)
                if not ending and file_digest(draft) != sha256:  # a packed file is checked whenever it is read
                    raise FileNotFoundError
                mark_as_checked(draft, sha256)
                return
        raise DamagedArtifact(f"{self.address}/{name}")

    def _keep(self, file: Path, name: str, sha256: str) -> None:
        sync(file)
        mark_as_checked(file, sha256)
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        file.replace(self.root / name)

    def local(self, name: str) -> Path:
        (copy := self.root / name).parent.mkdir(exist_ok=True)
        try:
            with replacing(copy) as draft:
                draft.write_bytes(self.read(name))
        except FileNotFoundError:
            copy.unlink(missing_ok=True)
        return copy

    def drop_copy(self, name: str) -> None:
        if (copy := self.root / name).is_dir():
            shutil.rmtree(copy, ignore_errors=True)
        else:
            copy.unlink(missing_ok=True)

    def trim_copies(self, forgetting: object) -> None:
        with lock(self.root / "scratch", wait=False) as is_idle:  # a killed worker leaves its drafts there
            for folder in scratch_folders(self.root / "scratch") if is_idle else ():
                shutil.rmtree(folder, ignore_errors=True)
        seen, now = self.root / "trimmed", [str(forgetting), str(self.changed(POINTER))]
        if (before := seen.read_text().split("\n") if seen.exists() else [""]) == now:
            return
        # The copies are listed first, as a file is in the bucket before it is among them.
        copies = Folder(self.root).stamps("artifacts").keys()
        kept = self._objects.under("artifacts").keys() if copies else set()
        names = {name.partition("/")[0] for name in kept}
        for copy in copies - kept:
            if (name := copy.partition("/")[0]) not in names:
                self.drop_copy(f"artifacts/{name}")
            elif not copy.endswith(".draft"):  # which may be a download under way
                self.drop_copy(f"artifacts/{copy}")
        if before[0] != now[0]:
            self.drop_copy("reports")  # each shows a user's lists
        seen.write_text("\n".join(now))
