"""Going back to the version before, on demand."""

from typing import Any

from prefect import State, flow
from prefect.states import Completed

from tasteflow.config import Config
from tasteflow.serving import switching
from tasteflow.settings import load_config


@flow(name="rollback", persist_result=False)
def rollback(reason: str = "", config: Config | None = None) -> State[dict[str, Any]]:
    """Make the version before the current one current, and publish its lists. No run undoes this.

    Args:
        reason: Why, for the record.
        config: The settings, for the store and where lists are published. With none, those in tasteflow.toml.
    """
    result = switching.rollback(config or load_config(), reason)
    return Completed(message=f"Version {result['version']} is current, in place of {result['previous']}.", data=result)
