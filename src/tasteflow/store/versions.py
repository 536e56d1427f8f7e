"""The store's layout, its versions and the pointer to the current one."""

import json
import re
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, suppress
from dataclasses import asdict, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from tasteflow.errors import InputError, unknown
from tasteflow.store.artifacts import Artifact
from tasteflow.store.files import as_json
from tasteflow.store.history import Action, Event, History
from tasteflow.store.locks import lock
from tasteflow.store.manifest import FORMAT, Manifest, require_known_format
from tasteflow.store.places import POINTER, place_at

_MANIFEST = re.compile(r"[0-9a-f]{12}\.json")


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


class Store:
    def __init__(self, address: Path | str) -> None:
        self.place = place_at(address)
        self.address = self.place.address

    @property
    def root(self) -> Path:
        """On this machine. For a bucket it is a private folder, which holds the rest of these."""
        return self.place.root

    @property
    def artifacts(self) -> Path:
        return self.root / "artifacts"

    @property
    def scratch(self) -> Path:
        return self.root / "scratch"

    @property
    def prefect_home(self) -> Path:
        return self.root / "prefect"

    def create(self) -> None:
        self.history()  # refuses a newer format before anything is written
        self.place.create()

    def require(self) -> None:
        if self.place.names("versions") is None:
            raise InputError(
                f"There is no store at {self.address}. Name it with --store, or run `tasteflow train` first."
            )

    def locked(self, name: str = "pointer", shared: bool = False, wait: bool = True) -> AbstractContextManager[bool]:
        return self.place.locked(name, shared, wait)

    def locked_here(self, name: str, wait: bool = True) -> AbstractContextManager[bool]:
        """For what is in `root` alone, such as Prefect's database."""
        return lock(self.root / f"{name}.lock", wait=wait)

    def history(self) -> History:
        try:
            return self._history(self.place.read(POINTER))
        except FileNotFoundError:
            return History(())

    def _history(self, stored: bytes) -> History:
        return self._parsed(POINTER, stored, lambda found: History(tuple(Event(**each) for each in found["events"])))

    def current(self) -> str | None:
        return self.history().current

    def rollback_target(self) -> str | None:
        stored = set(self.version_ids())
        return next((version for version in self.history().earlier if version in stored), None)

    def peak(self, anchor_days: float) -> Manifest | None:
        """The live version with the most users since the anchor. Data that grew and then drained shows against it."""
        history = self.history()
        live = filter(None, map(self.intact, sorted(history.live_since(history.anchor(anchor_days)))))
        return max(live, key=lambda each: (each.data["users"], each.data["ratings"], each.created), default=None)

    def record(self, action: Action, version: str, reason: str) -> None:
        """One write both records the decision and moves the pointer. The caller holds the lock."""
        self.change_history(lambda events: [*events, Event(now(), action, version, reason)])

    def redact_reasons(self, secret: re.Pattern[str]) -> None:
        """In those that people typed. The caller holds the lock."""
        self.change_history(
            lambda events: (
                replace(event, reason=secret.sub("[forgotten]", event.reason))
                if event.action in ("promote", "rollback")
                else event
                for event in events
            )
        )

    def change_history(self, change: Callable[[tuple[Event, ...]], Iterable[Event]]) -> None:
        """It also marks the store as being of this release's format. The caller holds the lock."""

        def changed(stored: bytes | None) -> bytes:
            history = History(tuple(change(() if stored is None else self._history(stored).events)))
            return as_json({"format": FORMAT, "version": history.current, **asdict(history)})

        self.place.update(POINTER, changed)

    def version_ids(self) -> list[str]:
        return sorted(name[:12] for name in self.place.names("versions") or () if _MANIFEST.fullmatch(name))

    def manifests(self) -> list[Manifest]:
        """Those that can be read, oldest first."""
        return sorted(filter(None, map(self.intact, self.version_ids())), key=lambda manifest: manifest.created)

    def remove(self, version: str) -> None:
        self.place.remove(page_name(version))
        self.place.remove(f"versions/{version}.json")

    def page(self, version: str) -> Path:
        return self.place.local(page_name(version))

    def manifest(self, version: str | None = None) -> Manifest:
        """The current version, or the one whose ID starts with `version`."""
        version, known = version or self.current(), self.version_ids()
        if version is None:
            raise InputError(f"There is no trained version in {self.address}. Run `tasteflow train` first.")
        matches = [candidate for candidate in known if candidate.startswith(version)]
        if len(matches) != 1:
            raise unknown("version", version, known)
        return self._manifest(matches[0])

    def _manifest(self, version: str) -> Manifest:
        name, stored = f"versions/{version}.json", b""
        with suppress(FileNotFoundError):
            stored = self.place.read(name)
        return self._parsed(name, stored, Manifest.from_json)

    def intact(self, version: str | None) -> Manifest | None:
        """The version's manifest, unless it is missing or damaged."""
        try:
            return self._manifest(version) if version else None
        except DamagedFile:
            return None

    def save(self, manifest: Manifest) -> None:
        self.place.write(f"versions/{manifest.version}.json", as_json(manifest.to_json()))

    def artifact(self, manifest: Manifest, stage: str) -> Artifact:
        return Artifact(self.place, manifest.artifacts[stage])

    def _parsed[Parsed](self, name: str, stored: bytes, parse: Callable[[dict[str, Any]], Parsed]) -> Parsed:
        try:
            found = json.loads(stored)
            require_known_format(found)
            return parse(found)
        except InputError:
            raise
        except ValueError, LookupError, TypeError:
            raise DamagedFile(
                f"{self.address}/{name} is missing or damaged. Restore it, or delete it and train again."
            ) from None


def page_name(version: str) -> str:
    return f"reports/{version}.html"


class DamagedFile(InputError):
    pass
