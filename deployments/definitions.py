"""The four deployments of a store."""

import json
from collections.abc import Collection
from contextlib import suppress
from typing import Any
from uuid import UUID

from prefect.client.orchestration import SyncPrefectClient
from prefect.deployments.runner import RunnerDeployment
from prefect.exceptions import ObjectNotFound
from prefect.schedules import Cron
from prefect.types.entrypoint import EntrypointType

from tasteflow.config.schema import Config
from tasteflow.deployments import entrypoints
from tasteflow.deployments.parameters import FLOWS, parameters_for, store_of
from tasteflow.errors import InputError
from tasteflow.store.files import write_json
from tasteflow.store.versions import Store

# As tags, which the UI lists beside deployments and runs. The names stay alike, as in `recommend/tasteflow`.
_TITLES = {
    "retrain": "Train and publish",
    "recommend": "One user's list",
    "compare": "Compare models",
    "rollback": "Go back a version",
}


def deployments(config: Config) -> dict[str, RunnerDeployment]:
    """By flow."""
    schedule, made = config.schedule, {}
    try:
        schedules = [Cron(schedule.cron, timezone=schedule.timezone)] if schedule.cron else []
    except ValueError:
        raise InputError(f'{schedule.cron!r} is not a cron schedule. "0 3 * * *" is 03:00 each day.') from None
    for name in FLOWS:
        flow = getattr(entrypoints, name)
        deployment: Any = flow.to_deployment(
            name=schedule.name,
            tags=[_TITLES[name]],
            description=flow.description.partition("\n\nArgs:")[0],
            parameters=parameters_for(name, config),
            schedules=schedules if name == "retrain" else [],
            entrypoint_type=EntrypointType.MODULE_PATH,
        )
        deployment.entrypoint = f"{entrypoints.__name__}.{name}"
        deployment.concurrency_limit = None  # set outright, so that it replaces a limit on the server
        made[name] = deployment
    return made


def retire_others(client: SyncPrefectClient, store: Store, current: Collection[UUID], own_server: bool) -> None:
    """Delete the deployments, with their schedules, that `up` made for this store under another name."""
    record = store.prefect_home / "deployments.json"
    # On a shared server, a project on another machine may keep its store at the same path.
    if own_server:
        earlier = [deployment.id for deployment in client.read_deployments()]
    else:
        earlier = list(map(UUID, json.loads(record.read_text()))) if record.exists() else []
    for other in set(earlier) - set(current):
        with suppress(ObjectNotFound):
            deployment = client.read_deployment(other)
            if store_of(deployment.parameters) == store.address and not deployment.work_pool_name:
                client.delete_deployment(other)
    write_json(record, list(map(str, current)))
