"""Publish: write the current version's lists to where the settings say. It is never cached."""

from typing import Any

from tasteflow.config.schema import Config
from tasteflow.release.publishing import reconcile
from tasteflow.tasks.runtime.display import announce
from tasteflow.tasks.runtime.stage import Run


def publish(run: Run, config: Config, failing: bool = False) -> dict[str, Any] | None:
    """When the run is `failing` already, an error here shows on this task and does not hide the first."""
    if not config.publish.destinations:
        return None
    state = run.task("publish", lambda: reconcile(config, announce=announce), after="gate")
    return None if failing else state.result()
