"""When the source's ratings have changed, so that one which has stopped changing can be told from a quiet one."""

import json
from dataclasses import asdict, dataclass, replace

from tasteflow.data.times import DAY
from tasteflow.store.files import UNREADABLE, as_json
from tasteflow.store.manifest import Manifest
from tasteflow.store.versions import Store

_FILE = "freshness.json"
_LEAST_CHANGES = 5
"""With fewer, the source's rhythm is not known. It may be a file that was never meant to change."""
_LEAST_DAYS = 3
_PAUSES = 3


@dataclass(frozen=True)
class Freshness:
    """Times are in seconds since 1970."""

    digest: str
    ratings: int
    newest: float | None
    """These three describe the ratings that the last run saw."""
    changed: float
    """When a run last saw them change."""
    changes: int = 0
    longest_pause: float = 0.0

    @classmethod
    def first(cls, manifest: Manifest, time: float) -> Freshness:
        return cls(manifest.data["digest"], manifest.data["ratings"], manifest.data["newest"], time)

    def after(self, manifest: Manifest, time: float) -> Freshness:
        seen = Freshness.first(manifest, time)
        # A dead source still loses rows, to a sliding window or to `forget`.
        only_lost = seen.ratings < self.ratings and (seen.newest or 0) <= (self.newest or 0)
        if seen.digest == self.digest or only_lost:
            return replace(self, digest=seen.digest, ratings=seen.ratings, newest=seen.newest)
        return replace(seen, changes=self.changes + 1, longest_pause=max(self.longest_pause, time - self.changed))

    def staleness(self, time: float) -> str | None:
        """Why the source looks dead, if it does."""
        still, longest = (time - self.changed) / DAY, self.longest_pause / DAY
        if self.changes < _LEAST_CHANGES or still < max(_LEAST_DAYS, _PAUSES * longest):
            return None
        return f"the source has not changed for {still:,.1f} days, and its longest pause before was {longest:,.1f} days"


def record_freshness(store: Store, manifest: Manifest, time: float) -> Freshness:
    """Notes that a run saw this version's ratings. The caller holds the lock."""
    try:
        known = Freshness(**json.loads(store.place.read(_FILE)))
    except UNREADABLE:
        known = None
    freshness = known.after(manifest, time) if known else Freshness.first(manifest, time)
    if freshness != known:
        store.place.write(_FILE, as_json(asdict(freshness)))
    return freshness
