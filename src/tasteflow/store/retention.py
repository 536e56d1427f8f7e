"""Removing old versions, and the artifacts that no remaining one needs."""

import re
from dataclasses import dataclass

from tasteflow.store.compaction import compact
from tasteflow.store.files import scratch_folders
from tasteflow.store.forgotten import last_forgetting
from tasteflow.store.places import Folder
from tasteflow.store.versions import Store

# The store may share its folders with other things, so only names that we make are removed.
_ARTIFACT = re.compile(
    r"(ingest|describe|reindex|catalogue|split|weigh|fit|evaluate|score|report|backtest)-[0-9a-f]{20}"
)


@dataclass(frozen=True)
class Removed:
    versions: list[str]
    artifacts: int
    bytes: int


def collect_garbage(store: Store, keep_last: int, anchor_days: float) -> Removed | None:
    """Keeps the newest versions, the current one, the rollback target, and the anchor and peak of the gate,
    and compacts those.

    None while a flow is running, as any artifact may be about to be used.
    """
    with store.locked("running", wait=False) as idle:
        if not idle:
            return None
        with store.locked():
            history, manifests = store.history(), store.manifests()
            kept = {manifest.version for manifest in manifests[max(len(manifests) - keep_last, 0) :]}
            kept |= {*filter(None, (history.current, store.rollback_target(), history.anchor(anchor_days)))}
            kept |= {peak.version} if (peak := store.peak(anchor_days)) else set()
            old = [manifest.version for manifest in manifests if manifest.version not in kept]
            for version in old:
                store.remove(version)
        count, size = remove_unused(store)
        return Removed(old, count, size + compact(store, store.manifests()))


def remove_unused(store: Store) -> tuple[int, int]:
    """Removes the artifacts that no version needs, and work left by killed runs. No flow may be running.

    Returns the number of artifacts, and of bytes.
    """
    manifests = store.manifests()
    needed = {name for manifest in manifests for name in manifest.artifacts.values()}
    unused = [name for name in store.place.names("artifacts") or () if _ARTIFACT.fullmatch(name) and name not in needed]
    # A damaged manifest cannot say what it needs, so nothing is taken from under it.
    unused = [] if len(store.version_ids()) > len(manifests) else unused
    size = sum(store.place.remove(f"artifacts/{name}") for name in unused)
    store.place.trim_copies(last_forgetting(store))
    left_by_runs = scratch_folders(store.scratch)
    return len(unused), size + sum(Folder(store.scratch).remove(path.name) for path in left_by_runs)
