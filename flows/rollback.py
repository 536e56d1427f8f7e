"""Going back to the version before, on demand."""

from typing import Any

from prefect import State, flow
from prefect.logging import get_run_logger
from prefect.states import Completed

from tasteflow.config.loading import load_config
from tasteflow.config.schema import Config
from tasteflow.flows.forms import Text
from tasteflow.release import switching
from tasteflow.reports.summary import describe_published
from tasteflow.tasks.runtime.display import show_summary, summary_on_failure


@flow(name="rollback", persist_result=False)
@summary_on_failure("rollback")
def rollback(reason: Text = "", config: Config | None = None) -> State[dict[str, Any]]:
    """Make the version before the current one current, and publish its lists. Retrains are then held until a promote.

    Args:
        reason: Why, for the record.
        config: The settings, for the store and where lists are published. With none, those in tasteflow.toml.
    """
    result = switching.rollback(config or load_config(), reason, get_run_logger().warning)
    outcome = f"Version {result['version']} is current, in place of {result['previous']}."
    lines = [
        outcome,
        reason and f"Reason: {reason}",
        result["published"] and describe_published(result["published"]),
        "New versions are held back until someone runs `tasteflow promote`.",
    ]
    show_summary(f"Summary of the rollback to version {result['version']}", list(filter(None, lines)))
    return Completed(message=outcome, data=result)
