"""Gate: decide on the version, and move the pointer. It is never cached. The rules are in release/gate.py."""

import time
from dataclasses import replace
from datetime import datetime
from functools import partial

from tasteflow.config.schema import Config
from tasteflow.data.times import DAY
from tasteflow.release.data_checks import Finding
from tasteflow.release.gate import Decision, hold, judge
from tasteflow.store.freshness import record_freshness
from tasteflow.store.history import History
from tasteflow.store.manifest import Manifest
from tasteflow.store.versions import Store
from tasteflow.tasks.runtime.stage import Run

_CHECK_UPSTREAM = "that the export upstream still runs"


def gate(
    run: Run, config: Config, manifest: Manifest, at_start: History, modified: float | None
) -> tuple[Decision, str | None]:
    """Returns the decision, and what to tell a person if the data is stale.

    The version is saved whatever is decided, so that one held back can be looked at.
    """
    store, manifest, limit = run.store, replace(manifest, artifacts=run.folders()), config.gate.max_age_days

    def decide() -> tuple[Decision, str | None]:
        with store.locked():
            if store.intact(manifest.version) != manifest:
                store.save(manifest)
            freshness = record_freshness(store, manifest, time.time())
        stale = freshness.staleness(time.time()) if limit is None else _too_old(store, manifest, modified, limit)
        if not stale or limit is None:
            decision = _judge(run, config, manifest, at_start)
        elif manifest.version == at_start.current:
            decision = Decision("held", _stale_message(stale, manifest.version), [stale])
        else:
            decision = hold(manifest.version, at_start, [Finding(stale, _CHECK_UPSTREAM)])
        return _record(store, manifest.version, decision, at_start), stale and _stale_message(stale, store.current())

    return run.task("gate", decide, after=[run.artifacts["score"], run.artifacts["report"]]).result()


def _judge(run: Run, config: Config, manifest: Manifest, history: History) -> Decision:
    if manifest.version == history.current:
        return judge(run.store, history, manifest, config.gate)
    from tasteflow.tasks.runtime.graphs import map_blocks

    return run.compute.anywhere(partial(judge, run.store, history, manifest, config.gate, map_blocks))


def _record(store: Store, version: str, decision: Decision, at_start: History) -> Decision:
    """A run stands back if the pointer has moved since it started."""
    with store.locked():
        now = store.history()
        if decision.passed and now.moves != at_start.moves:
            if now.current == version:
                return Decision("unchanged", f"Version {version} was made current while this run went on.")
            reason = f"Version {version} is saved, but {now.current} was made current while this run went on."
            decision = Decision("superseded", reason)
        if decision.outcome != "unchanged":
            store.record("train" if decision.passed else "hold", version, decision.reason)
    return decision


def _too_old(store: Store, manifest: Manifest, modified: float | None, limit: float) -> str | None:
    """With no times, age counts from when these rows were first trained on, or else their file written."""
    if (newest := manifest.data["newest"]) is None:
        first = next(each for each in store.manifests() if each.data["digest"] == manifest.data["digest"])
        seen = datetime.fromisoformat(first.created).timestamp()
        newest = min(seen, modified or seen)
    age = (time.time() - newest) / DAY
    return f"the newest data is {age:,.1f} days old, and the limit is {limit:g}" if age > limit else None


def _stale_message(problem: str, serving: str | None) -> str:
    still = f" Version {serving} is serving." if serving else ""
    return f"The data is stale: {problem}.{still} Check {_CHECK_UPSTREAM}."
