"""Gate and publish: decide on the version, move the pointer, and write the lists. Never cached."""

from dataclasses import replace
from datetime import datetime
from typing import Any

from prefect.logging import get_run_logger
from tasteflow.tasks.stage import Run

from tasteflow.comparing.gate import Decision, judge
from tasteflow.config import Config
from tasteflow.serving.publishing import reconcile
from tasteflow.store.artifacts import DamagedArtifact
from tasteflow.store.history import History
from tasteflow.store.manifest import Manifest
from tasteflow.store.versions import Store


def gate(run: Run, config: Config, manifest: Manifest, at_start: History, modified: float | None) -> Decision:
    """The version is saved whatever is decided, so that one held back can be looked at."""
    store, manifest = run.store, replace(manifest, artifacts=run.folders())

    def decide() -> Decision:
        with store.locked():
            if store.intact(manifest.version) != manifest:
                store.save(manifest)
        decision = _judge(run, config, manifest, at_start, _newest(store, manifest, modified))
        with store.locked():
            now = store.history()
            if decision.passed and now.moves != at_start.moves:
                if now.current == manifest.version:
                    return Decision("unchanged", f"Version {manifest.version} was made current while this run went on.")
                reason = (
                    f"Version {manifest.version} is saved, but {now.current} was made current while this run went on."
                )
                decision = Decision("superseded", reason)
            if decision.outcome != "unchanged":
                store.record("train" if decision.passed else "hold", manifest.version, decision.reason)
        get_run_logger().info("%s", decision.reason)
        return decision

    return run.task("gate", decide, after=[run.artifacts["score"], run.artifacts["report"]]).result()


def _judge(run: Run, config: Config, manifest: Manifest, history: History, newest: float) -> Decision:
    if manifest.version == history.current:
        return judge(run.store, history, manifest, config.gate, newest)
    from tasteflow.tasks.cluster import computing, map_blocks

    try:
        with computing(run.compute):
            return judge(run.store, history, manifest, config.gate, newest, map_blocks)
    except DamagedArtifact:
        reason = (
            f"Version {manifest.version} is held back because the version to compare it with is damaged; "
            f"`tasteflow promote {manifest.version}` overrides this."
        )
        return Decision("held", reason)


def _newest(store: Store, manifest: Manifest, modified: float | None) -> float:
    """The latest rating's time; with none, when these rows were first trained on, or else their file written."""
    if manifest.data["newest"] is not None:
        return float(manifest.data["newest"])
    first = next(each for each in store.manifests() if each.data["digest"] == manifest.data["digest"])
    seen = datetime.fromisoformat(first.created).timestamp()
    return min(seen, modified or seen)


def publish(run: Run, config: Config, failing: bool = False) -> dict[str, Any] | None:
    """When the run is `failing` already, an error here shows on this task and does not hide the first."""

    def write() -> dict[str, Any] | None:
        published = reconcile(config)
        if published:
            get_run_logger().info("Wrote %(rows)d rows of version %(version)s to %(to)s.", published)
        return published

    if not config.publish.to:
        return None
    state = run.task("publish", write, after="gate")
    return None if failing else state.result()
