"""Live: the outgoing version's lists, measured on the ratings that have arrived since. It is never cached."""

from functools import partial
from typing import Any

from tasteflow.models.registry import MissingFamily
from tasteflow.store.contents import DamagedArtifact
from tasteflow.store.manifest import Manifest
from tasteflow.store.versions import Store
from tasteflow.tasks.runtime.references import Candidate
from tasteflow.tasks.runtime.stage import Run


def live(run: Run, candidate: Candidate, current: str | None) -> dict[str, Any] | None:
    outgoing = run.store.intact(current)
    if outgoing is None or outgoing.data["digest"] == candidate.manifest.data["digest"]:
        return None
    measure = partial(_measure, run.store, outgoing, candidate.manifest)
    return run.task("live", lambda: run.compute.anywhere(measure), after=run.artifacts["reindex"]).result()


def _measure(store: Store, outgoing: Manifest, new: Manifest) -> dict[str, Any] | None:
    from tasteflow.comparison.live import live_accuracy
    from tasteflow.serving.version import Version

    try:
        return live_accuracy(Version(store, outgoing), Version(store, new))
    except DamagedArtifact, MissingFamily:  # the gate says so
        return None
