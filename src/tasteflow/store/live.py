"""The record of each version's live accuracy. It holds only totals, and outlives the versions themselves."""

import json
from contextlib import suppress
from typing import Any

from tasteflow.store.files import UNREADABLE, as_json
from tasteflow.store.versions import Store

_FILE = "live.json"
_KEPT = 400


def live_record(store: Store) -> list[dict[str, Any]]:
    """Oldest first. Nothing depends on it, so a damaged one starts afresh."""
    with suppress(*UNREADABLE):
        return list(json.loads(store.place.read(_FILE))["versions"])
    return []


def record_live(store: Store, measured: dict[str, Any]) -> None:
    with store.locked():
        store.place.write(_FILE, as_json({"versions": [*live_record(store), measured][-_KEPT:]}))
