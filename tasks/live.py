"""Live: the outgoing version's lists, measured on the ratings that have arrived since. It is never cached."""

from typing import Any

from tasteflow.models.registry import MissingFamily
from tasteflow.store.artifacts import DamagedArtifact
from tasteflow.tasks.runtime.references import Candidate
from tasteflow.tasks.runtime.stage import Run


def live(run: Run, candidate: Candidate, current: str | None) -> dict[str, Any] | None:
    outgoing = run.store.intact(current)
    if outgoing is None or outgoing.data["digest"] == candidate.manifest.data["digest"]:
        return None

    def measure() -> dict[str, Any] | None:
        from tasteflow.comparison.live import live_accuracy
        from tasteflow.serving.version import Version

        try:
            return live_accuracy(Version(run.store, outgoing), Version(run.store, candidate.manifest))
        except (DamagedArtifact, MissingFamily):  # the gate says so
            return None

    return run.task("live", measure, after=run.artifacts["reindex"]).result()
