"""`tasteflow trigger`: start a deployed flow, and follow it."""

import html
import json
import time
from collections.abc import Mapping
from typing import Any

from tasteflow.deployments.session import prefect_session

from tasteflow import progress
from tasteflow.config import Config
from tasteflow.errors import InputError, unknown
from tasteflow.store.versions import Store

FLOWS = ("retrain", "recommend", "compare", "rollback")


def trigger(config: Config, flow: str, parameters: Mapping[str, Any], wait: bool = True) -> dict[str, Any]:
    """Returns the run's state, and the tables that it shows in the UI."""
    if flow not in FLOWS:
        raise unknown("flow", flow, FLOWS)
    with prefect_session(Store(config.store), may_embed=False):
        from prefect import get_client
        from prefect.client.schemas.filters import ArtifactFilter
        from prefect.client.schemas.sorting import ArtifactSort
        from prefect.exceptions import ObjectNotFound

        with get_client(sync_client=True) as client:
            name = f"{flow}/{config.schedule.name}"
            try:
                deployment = client.read_deployment_by_name(name)
            except ObjectNotFound:
                raise InputError(f"The server has no deployment {name}. Start `tasteflow up`.") from None
            run = client.create_flow_run_from_deployment(
                deployment.id, parameters=_checked(parameters, deployment.parameter_openapi_schema or {})
            )
            progress.note(f"Started {name} as {run.name}.")
            with progress.step(f"waiting for {run.name}"):
                while wait and not (run.state and run.state.is_final()):
                    time.sleep(0.2)
                    run = client.read_flow_run(run.id)
            own = ArtifactFilter.model_validate({"flow_run_id": {"any_": [run.id]}, "type": {"any_": ["table"]}})
            tables = client.read_artifacts(artifact_filter=own, sort=ArtifactSort.KEY_ASC)
    return {
        "flow_run": str(run.id),
        "state": run.state_name,
        "message": run.state and run.state.message,
        "tables": [
            {"key": table.key, "title": html.unescape(table.description or ""), "rows": json.loads(str(table.data))}
            for table in tables
        ],
    }


def _checked(parameters: Mapping[str, Any], schema: Mapping[str, Any]) -> dict[str, Any]:
    known, checked = schema.get("properties", {}), dict(parameters)
    for name, value in parameters.items():
        if name not in known:
            raise unknown("parameter", name, known)
        if known[name].get("type") == "integer":
            if not str(value).isdecimal():
                raise InputError(f"--{name} takes a whole number, and {value!r} is not one.")
            checked[name] = int(value)
    for name in set(schema.get("required", ())) - parameters.keys():
        raise InputError(f"This flow needs --{name}.")
    return checked
