"""What was decided about each version. The current one, the rollback target and the anchor all follow from it."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import takewhile
from typing import Literal

Action = Literal["train", "hold", "promote", "rollback"]
"""A run made it current; the gate held it back; or a person made it current, forwards or backwards."""


@dataclass(frozen=True)
class Event:
    time: str
    action: Action
    version: str
    reason: str


@dataclass(frozen=True)
class History:
    events: tuple[Event, ...]
    """Oldest first."""

    @property
    def moves(self) -> list[Event]:
        return [event for event in self.events if event.action != "hold"]

    @property
    def current(self) -> str | None:
        return next((event.version for event in reversed(self.events) if event.action != "hold"), None)

    @property
    def on_hold(self) -> bool:
        """After a rollback, no run makes any version current until a person has promoted one."""
        return bool(self.moves) and self.moves[-1].action == "rollback"

    @property
    def rolled_back(self) -> set[str]:
        """No run makes these current again. A person can."""
        versions, before = set(), ""
        for move in self.moves:
            if move.action == "rollback":
                versions.add(before)
            versions.discard(move.version)
            before = move.version
        return versions

    @property
    def earlier(self) -> list[str]:
        """Where successive rollbacks would go."""
        barred = {self.current, *self.rolled_back}
        served = [move.version for move in reversed(self.moves) if move.action != "rollback"]
        return [version for version in dict.fromkeys(served) if version not in barred]

    def anchor(self, days: float) -> str | None:
        """A version to measure slow decay against. It is renewed after `days`, and by a promotion by hand."""
        anchor: Event | None = None
        before = None
        for move in self.moves:
            age = anchor and datetime.fromisoformat(move.time) - datetime.fromisoformat(anchor.time)
            undone = anchor and move.action == "rollback" and before == anchor.version
            if not anchor or move.action == "promote" or undone or (age and age >= timedelta(days=days)):
                anchor = move
            before = move.version
        return anchor.version if anchor else None

    def live_since(self, version: str | None) -> set[str]:
        """Those that have been current after it, and were not rolled back."""
        later = takewhile(lambda move: move.version != version, reversed(self.moves))
        return {move.version for move in later} - self.rolled_back

    def hold_reason(self, version: str) -> str | None:
        """Why it is held back, if that is the last thing that happened to it."""
        last = next((event for event in reversed(self.events) if event.version == version), None)
        return last.reason if last and last.action == "hold" else None
