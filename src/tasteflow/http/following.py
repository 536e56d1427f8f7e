"""Keeps what answers in step with the store and the settings.

A new state is made ready on a thread of its own, and then takes the old one's place whole. A request reads the state
once, so its answer comes from one version under one set of rules.
"""

import gc
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from tasteflow.config.options import FILE_OPTIONS
from tasteflow.config.schema import Config, PublishConfig
from tasteflow.errors import InputError, warnings_collected
from tasteflow.serving.given import listed_ids
from tasteflow.serving.rules import Rules, RuleTables
from tasteflow.serving.site import Site
from tasteflow.serving.version import Version
from tasteflow.store.forgotten import last_forgetting
from tasteflow.store.versions import Store

POLL_SECONDS = 0.2
_RETRY_SECONDS = 5

# These are shown to anyone, so they name no file, user or item. The log has the rest.
_UNTRAINED = "No version has been trained yet."
_DAMAGED = "The current version is damaged, or cannot be read."
_UNREACHABLE = "The store cannot be reached, so changes to it go unseen."
_EARLIER = "Another version than the current one answers."
_BAD_RULES = "The settings under [publish], or a file that they name, cannot be used or leave no item."


@dataclass(frozen=True)
class State:
    site: Site | None = None
    problems: dict[str, str] = field(default_factory=dict)
    """What anyone may be told, and its cause."""


class _Read(NamedTuple):
    """The rules, and the stamps that their files had before they were read."""

    options: PublishConfig
    tables: RuleTables
    stamps: object


class Follower:
    def __init__(self, store: Store, load: Callable[[], Config], file: Path, announce: Callable[[str], None]) -> None:
        """`load` gives the settings, and is called again when `file` changes."""
        self.state = State()
        self._store, self._load, self._announce = store, load, announce
        self._file, self._tables = file, list[Path]()
        self._good: _Read | None = None
        self._tried: object = None
        self._stamps_seen = self._stamps()
        self._tried_at, self._has_garbage = 0.0, False

    def look(self) -> None:
        if self._has_garbage:  # an old version's cycles would keep its files mapped
            gc.collect()
        stamps, current, self._has_garbage = self._stamps(), None, False
        try:
            forgetting = last_forgetting(self._store)
        except (InputError, OSError) as error:
            if not self.state.site:
                raise
            self._tried = None
            self._change_to(replace(self.state, problems=self.state.problems | {_UNREACHABLE: str(error)}))
            return
        with suppress(InputError, OSError):
            current = self._store.current()
        # A file that changed since the last look may be half written.
        settled, self._stamps_seen = stamps == self._stamps_seen, stamps
        wanted = current, forgetting, settled and stamps
        due = bool(self.state.problems) and time.monotonic() - self._tried_at > _RETRY_SECONDS
        if wanted != self._tried or due:
            self._tried, self._tried_at = wanted, time.monotonic()
            reread = not self._good or (settled and stamps != self._good.stamps)
            with warnings_collected():  # they may name users, and publishing reports them
                self._change_to(self._best_state(current, reread))

    def _best_state(self, current: str | None, reread: bool) -> State:
        """The current version under the present rules, or else the nearest to that which works."""
        problems: dict[str, str] = {}
        readers = [self._read_rules, self._read_opt_outs] * reread + [self._last_rules]
        for version in self._versions(problems):
            for read in readers if self._good else readers[:1]:
                blamed = _BAD_RULES
                try:
                    rules, site = read(version), self.state.site
                    if not site or site.version is not version or rules is not self._good:
                        site, blamed = Site(Rules(version, rules.options, rules.tables)), _DAMAGED
                        site.warm_up()
                except Exception as error:
                    problems.setdefault(blamed, str(error))
                else:
                    self._good = rules
                    return State(site, problems | ({} if version.manifest.version == current else {_EARLIER: ""}))
        return State(None, problems)

    def _versions(self, problems: dict[str, str]) -> Iterator[Version]:
        store, old = self._store, self.state.site and self.state.site.version
        finders: list[Callable[[], str | None]] = [store.current, store.rollback_target]
        finders.insert(1, lambda: old.manifest.version if old else None)
        for find in finders:
            try:
                name = find()
                # What was opened before someone was forgotten still holds them.
                if old and (name, last_forgetting(store)) == (old.manifest.version, old.last_forgetting):
                    version = old
                elif name:
                    version = Version.open(store, name)
                    version.verify()
                else:
                    problems |= {} if problems else {_UNTRAINED: "Run `tasteflow train`."}
                    continue
            except Exception as error:  # damage can show as any kind
                problems.setdefault(_DAMAGED, str(error))
            else:
                yield version

    def _read_rules(self, version: Version) -> _Read:
        settings_stamp, options = self._stamps()[0], self._load().list_rules
        self._tables = [path for name in FILE_OPTIONS if (path := getattr(options, name))]
        stamps = [settings_stamp, *self._stamps()[1:]]
        return _Read(options, RuleTables.read(version, options), stamps)

    def _read_opt_outs(self, version: Version) -> _Read:
        """Someone who asks to be left out must not wait for the stock file to be mended."""
        last, file = self._last_rules(version), self._load().publish.leave_out_users
        tables = replace(last.tables, left_out_users=listed_ids(file, "user", version) if file else None)
        return last if tables == last.tables else _Read(last.options, tables, None)

    def _last_rules(self, version: Version) -> _Read:
        assert self._good
        return self._good

    def _stamps(self) -> list[object]:
        def stamp(path: Path) -> object:
            with suppress(OSError):
                return (status := path.stat()).st_ino, status.st_size, status.st_ctime_ns
            return None

        return [stamp(path) for path in (self._file, *self._tables)]

    def _change_to(self, state: State) -> None:
        before, self.state = self.state, state
        self._has_garbage = before.site is not state.site
        for problem, cause in state.problems.items():
            if before.problems.get(problem) != cause:
                self._announce(f"{problem} {cause}".strip())
        old, new = (each.site and each.site.version.manifest.version for each in (before, state))
        if new and (new != old or state.problems != before.problems):
            self._announce(f"Answering from version {new}{' in spite of that' * bool(state.problems)}.")
