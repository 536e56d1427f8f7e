"""Locks on a bucket. Nothing there notices that a process has died, so each is a lease that must be renewed.

To take one, a process writes an object of its own and then lists the others. If a live one conflicts, it withdraws.
Of two that try at once, at least one sees the other. Ages are by the server's clock, so no machine's own matters.
"""

import random
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from uuid import uuid4

from tasteflow.errors import InputError, TransientError
from tasteflow.store.objects import Objects

LEASE_SECONDS = 60.0


class Leases:
    """Those that this process holds on one store."""

    def __init__(self, objects: Objects) -> None:
        self._objects, self._held = objects, list[_Lease]()

    @contextmanager
    def taking(self, name: str, shared: bool, wait: bool) -> Iterator[bool]:
        pause = 0.05
        while not (lease := self._try(f"locks/{name}", shared)) and wait:
            time.sleep(random.uniform(0.5, 1.5) * (pause := min(2 * pause, 2)))
        if not lease:
            yield False
            return
        threading.Thread(target=lease.keep, daemon=True).start()
        self._held.append(lease)
        try:
            yield True
        finally:
            self._held.remove(lease)
            lease.release()

    def require(self) -> None:
        """Before any change. A process that was stopped for a while must not go on as if it still had its locks."""
        for lease in list(self._held):
            lease.require()

    def _try(self, folder: str, shared: bool) -> _Lease | None:
        own = f"{'shared' if shared else 'sole'}-{uuid4().hex}"
        lease, is_free = _Lease(self._objects, f"{folder}/{own}"), False
        try:
            lease.renew()
            others = self._objects.under(folder)
            now, rivals = others.pop(own).written, []
            for name, listed in others.items():
                if (now - listed.written).total_seconds() > LEASE_SECONDS:
                    self._objects.delete(f"{folder}/{name}")  # its holder's next renewal then fails
                elif not (shared and name.startswith("shared")):
                    rivals.append(name)
            is_free = not rivals
        finally:
            if not is_free:
                lease.release()
        return lease if is_free else None


class _Lease:
    def __init__(self, objects: Objects, name: str) -> None:
        self._objects, self._name = objects, name
        self._etag: str | None = None
        self._is_lost = False
        self._renewed, self._released, self._renewing = 0.0, threading.Event(), threading.Lock()

    def renew(self) -> None:
        with self._renewing:
            started = time.time()  # a monotonic clock stands still while a laptop sleeps
            if self._released.is_set():
                return
            # The same bytes keep their ETag, so a renewal whose answer was lost does no harm.
            etag = None if self._is_lost else self._objects.swap(self._name, self._name.encode(), self._etag)
            if not etag or self._may_be_broken():
                self._is_lost = True
                raise TransientError(
                    f"This process was out of touch with {self._objects.address} for so long that its lock expired. "
                    "Run this again."
                )
            self._etag, self._renewed = etag, started

    def _may_be_broken(self) -> bool:
        """After a late renewal, another process may have seen it expired, and be about to delete it."""
        folder, _, own = self._name.rpartition("/")
        is_late = self._etag is not None and time.time() - self._renewed > 0.9 * LEASE_SECONDS
        return is_late and self._objects.under(folder).keys() != {own}

    def require(self) -> None:
        if self._is_lost or time.time() - self._renewed > LEASE_SECONDS / 2:
            self.renew()

    def keep(self) -> None:
        while not self._released.wait(LEASE_SECONDS / 6):
            with suppress(OSError, InputError):  # `require` tries again, and says so
                self.renew()

    def release(self) -> None:
        with self._renewing, suppress(OSError, InputError):  # it will expire
            self._released.set()
            self._objects.delete(self._name)
