"""Publish: write the current version's lists to where the settings say. It is never cached."""

from collections.abc import Callable
from functools import partial
from typing import Any

from tasteflow.config.schema import Config
from tasteflow.release.publishing import reconcile
from tasteflow.tasks.runtime.display import announce
from tasteflow.tasks.runtime.stage import Run


def publish(run: Run, config: Config, failing: bool = False) -> dict[str, Any] | None:
    """When the run is `failing` already, an error here shows on this task and does not hide the first."""
    if not config.publish.destinations:
        return None
    work: Callable[..., Any] = partial(reconcile, config, announce=announce)
    # This process still writes, as only it may be able to reach the destination. What failed may be the cluster.
    if run.compute.cluster and not failing:
        from tasteflow.tasks.runtime.graphs import stream_blocks

        work = partial(run.compute.here, partial(work, spread=stream_blocks))
    state = run.task("publish", lambda: work(), after="gate")
    return None if failing else state.result()
