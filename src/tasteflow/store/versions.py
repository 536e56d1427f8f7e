"""The store's layout, its versions and the pointer to the current one."""

import json
import re
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from dataclasses import asdict, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, TypeVar

from tasteflow.errors import InputError, unknown
from tasteflow.store.artifacts import Artifact
from tasteflow.store.files import write_json
from tasteflow.store.history import Action, Event, History
from tasteflow.store.locks import lock
from tasteflow.store.manifest import FORMAT, Manifest, require_known_format

_Parsed = TypeVar("_Parsed")


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


class Store:
    def __init__(self, root: Path | str) -> None:
        self.root = Path(root).expanduser().absolute()
        self.artifacts = self.root / "artifacts"
        self.scratch = self.root / "scratch"
        self.prefect_home = self.root / "prefect"
        self.freshness_file = self.root / "freshness.json"
        self.forgotten_file = self.root / "forgotten.json"
        self.live_file = self.root / "live.json"
        self._versions = self.root / "versions"
        self._pointer = self.root / "current.json"

    def create(self) -> None:
        self.history()  # refuses a newer format before anything is written
        try:
            # It holds every rating. A folder that is there already may be shared on purpose, with a group.
            self.root.mkdir(0o700, parents=True, exist_ok=True)
            for folder in (self.artifacts, self.scratch, self._versions):
                folder.mkdir(0o770, exist_ok=True)
        except (NotADirectoryError, FileExistsError, PermissionError) as error:
            raise InputError(f"Cannot make a store at {self.root}: {error.strerror}.") from None

    def require(self) -> None:
        if not self._versions.is_dir():
            raise InputError(f"There is no store at {self.root}. Name it with --store, or run `tasteflow train` first.")

    def locked(self, name: str = "pointer", shared: bool = False, wait: bool = True) -> AbstractContextManager[bool]:
        return lock(self.root / f"{name}.lock", shared, wait)

    def history(self) -> History:
        if not self._pointer.is_file():
            return History(())
        return _read(self._pointer, lambda stored: History(tuple(Event(**event) for event in stored["events"])))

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
        self._save_history([*self.history().events, Event(now(), action, version, reason)])

    def redact_reasons(self, secret: re.Pattern[str]) -> None:
        """In those that people typed. The caller holds the lock."""
        self._save_history(
            replace(event, reason=secret.sub("[forgotten]", event.reason))
            if event.action in ("promote", "rollback")
            else event
            for event in self.history().events
        )

    def _save_history(self, events: Iterable[Event]) -> None:
        history = History(tuple(events))
        write_json(self._pointer, {"format": FORMAT, "version": history.current, **asdict(history)})

    def version_ids(self) -> list[str]:
        return sorted(path.stem for path in self._versions.glob("[0-9a-f]" * 12 + ".json"))

    def manifests(self) -> list[Manifest]:
        """Those that can be read, oldest first."""
        return sorted(filter(None, map(self.intact, self.version_ids())), key=lambda manifest: manifest.created)

    def remove(self, version: str) -> None:
        self.page(version).unlink(missing_ok=True)
        (self._versions / f"{version}.json").unlink()

    def page(self, version: str) -> Path:
        return self.root / "reports" / f"{version}.html"

    def manifest(self, version: str | None = None) -> Manifest:
        """The current version, or the one whose ID starts with `version`."""
        version, known = version or self.current(), self.version_ids()
        if version is None:
            raise InputError(f"There is no trained version in {self.root}. Run `tasteflow train` first.")
        matches = [candidate for candidate in known if candidate.startswith(version)]
        if len(matches) != 1:
            raise unknown("version", version, known)
        return self._manifest(matches[0])

    def _manifest(self, version: str) -> Manifest:
        return _read(self._versions / f"{version}.json", Manifest.from_json)

    def intact(self, version: str | None) -> Manifest | None:
        """The version's manifest, unless it is missing or damaged."""
        try:
            return self._manifest(version) if version else None
        except DamagedFile:
            return None

    def save(self, manifest: Manifest) -> None:
        write_json(self._versions / f"{manifest.version}.json", manifest.to_json())

    def artifact(self, manifest: Manifest, stage: str) -> Artifact:
        return Artifact(self.artifacts / manifest.artifacts[stage])


class DamagedFile(InputError):
    pass


def _read(path: Path, parse: Callable[[dict[str, Any]], _Parsed]) -> _Parsed:
    try:
        stored = json.loads(path.read_bytes())
        require_known_format(stored)
        return parse(stored)
    except InputError:
        raise
    except (FileNotFoundError, ValueError, LookupError, TypeError):
        raise DamagedFile(f"{path} is missing or damaged. Restore it, or delete it and train again.") from None
