"""A retrain reads the data as it is now, so however many were missed, one makes up for them."""

from contextlib import suppress
from datetime import UTC, datetime
from typing import Any
from uuid import UUID

from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.filters import FlowRunFilter
from prefect.client.schemas.objects import FlowRun
from prefect.client.schemas.sorting import FlowRunSort
from prefect.exceptions import ObjectNotFound

_CATCH_UP = "catch-up"
_STOPPED_WITH_UP = "Runner is shutting down"
_MOST_CRASHES = 3
"""In a row. A retrain that takes `up` down with it must not be tried at every restart."""


def collapse(client: SyncPrefectClient, deployment: UUID, keep: int = 1) -> list[FlowRun]:
    """Delete the scheduled runs that are due, but for the first, which the runner may be about to start.

    Returns what is left. Runs that a person asked for are not touched.
    """
    while True:
        due = _runs(
            client,
            deployment,
            FlowRunSort.EXPECTED_START_TIME_ASC,
            state={"type": {"any_": ["SCHEDULED"]}},
            tags={"any_": ["auto-scheduled", _CATCH_UP]},
            expected_start_time={"before_": datetime.now(UTC)},
        )
        if len(due) <= keep:
            return due
        for run in due[keep:]:
            with suppress(ObjectNotFound):
                client.delete_flow_run(run.id)


def bring_up_to_date(client: SyncPrefectClient, deployment: UUID) -> None:
    """After a change of settings: a waiting run holds those of the day when it was scheduled."""
    current = client.read_deployment(deployment)
    for run in collapse(client, deployment, keep=1 if current.schedules else 0):
        client.update_flow_run(run.id, parameters=current.parameters)


def catch_up(client: SyncPrefectClient, deployment: UUID) -> bool:
    """At the start. Returns whether a run that was missed, or that crashed, is about to be made up for."""
    if collapse(client, deployment):
        return True
    ended = {"type": {"any_": ["COMPLETED", "FAILED", "CRASHED", "CANCELLED"]}}
    latest = _runs(client, deployment, FlowRunSort.START_TIME_DESC, _MOST_CRASHES, state=ended)
    # The runner cancels its runs when `up` is stopped, as at a reboot. A run that a person cancelled stays so.
    crashed = [
        run.state_type == "CRASHED" or _STOPPED_WITH_UP in str(run.state and run.state.message) for run in latest
    ]
    if not any(crashed[:1]) or sum(crashed) == _MOST_CRASHES:
        return False
    client.create_flow_run_from_deployment(deployment, tags=[_CATCH_UP])
    return True


def _runs(
    client: SyncPrefectClient, deployment: UUID, sort: FlowRunSort, limit: int | None = None, **conditions: Any
) -> list[FlowRun]:
    wanted = FlowRunFilter.model_validate({"deployment_id": {"any_": [deployment]}, **conditions})
    return client.read_flow_runs(flow_run_filter=wanted, sort=sort, limit=limit)
