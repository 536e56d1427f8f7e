"""Removing old versions, and the artifacts that no remaining one needs."""

import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from tasteflow.store.versions import Store

# Only what has the look of our own is removed, in case the store shares a folder with other things.
_ARTIFACT = re.compile(r"[a-z]+-[0-9a-f]{20}")
_SCRATCH = re.compile(r"tasteflow-\w+")


@dataclass(frozen=True)
class Removed:
    versions: list[str]
    artifacts: int
    bytes: int


def collect_garbage(store: Store, keep_last: int, anchor_days: float) -> Removed | None:
    """Keeps the newest versions, the current one, the rollback target and the anchor.

    None while a flow is running, as any artifact may be about to be used.
    """
    with store.locked("running", wait=False) as idle:
        if not idle:
            return None
        with store.locked():
            history, manifests = store.history(), store.manifests()
            kept = {manifest.version for manifest in manifests[max(len(manifests) - keep_last, 0) :]}
            kept |= {*filter(None, (history.current, store.rollback_target(), history.anchor(anchor_days)))}
            old = [manifest.version for manifest in manifests if manifest.version not in kept]
            for version in old:
                store.forget(version)
        # A damaged manifest cannot say what it needs, so nothing is taken from under it.
        damaged = len(store.version_ids()) > len(manifests) - len(old)
        needed = {name for manifest in manifests if manifest.version in kept for name in manifest.artifacts.values()}
        unused = [
            path for path in store.artifacts.iterdir() if _ARTIFACT.fullmatch(path.name) and path.name not in needed
        ]
        unused = [] if damaged else unused
        leftovers = [path for path in store.scratch.iterdir() if _SCRATCH.fullmatch(path.name)]
        return Removed(old, len(unused), sum(map(_remove, unused + leftovers)))


def _remove(folder: Path) -> int:
    size = sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())
    shutil.rmtree(folder)
    return size
