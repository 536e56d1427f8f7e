"""`tasteflow trigger`: start a deployed flow, and follow it."""

import html
import json
import time
from collections.abc import Mapping
from typing import Any
from uuid import uuid4

from pydantic import TypeAdapter, ValidationError

from tasteflow.config.loading import load_config, merge
from tasteflow.config.schema import Config
from tasteflow.deployments.parameters import FLOWS, TAKE_CONFIG, store_of, with_runners_secrets
from tasteflow.deployments.session import prefect_session
from tasteflow.errors import InputError, unknown
from tasteflow.store.versions import Store
from tasteflow.text import progress


def trigger(
    config: Config, flow: str, parameters: Mapping[str, Any], from_file: bool, wait: bool = True
) -> dict[str, Any]:
    """Returns the run's state, and the tables that it shows in the UI.

    Settings `from_file` take the place of the deployment's. Any others are changes to the deployment's.
    """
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
                deployment.id,
                parameters=_checked(parameters, deployment.parameter_openapi_schema or {})
                | _settings(config, from_file, flow, deployment.parameters),
                idempotency_key=uuid4().hex,  # a request that is repeated must not roll back twice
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


def _settings(config: Config, from_file: bool, flow: str, deployed: Mapping[str, Any]) -> dict[str, Any]:
    """The parameters that make the run use the caller's settings."""
    store, served = Store(config.store), store_of(deployed)
    names_store = from_file or "store" in config.model_fields_set
    if served and names_store and Store(served).root.resolve() != store.root.resolve():
        raise InputError(
            f"This deployment serves the store {served}, and these settings name {store.address}. "
            "Start `tasteflow up` on that one, with a schedule.name of its own."
        )
    if flow not in TAKE_CONFIG:
        return {"store": store.address} if names_store and not served else {}
    changes = config.model_dump(mode="json", exclude_unset=True, exclude={"store": True, "schedule": True})
    if from_file or (not served and (changes or names_store)):
        settings = config.model_dump(mode="json")
    elif changes:
        settings = load_config(None, merge(deployed["config"], changes)).model_dump(mode="json")
    else:
        return {}
    return {"config": with_runners_secrets(settings, store.prefect_home)}


def _checked(parameters: Mapping[str, Any], schema: Mapping[str, Any]) -> dict[str, Any]:
    known, checked = schema.get("properties", {}), dict(parameters)
    for name, value in parameters.items():
        if name not in known:
            raise unknown("parameter", name, known)
        kind = {"integer": int, "boolean": bool}.get(known[name].get("type"), Any)
        try:
            checked[name] = [value] if known[name].get("type") == "array" else TypeAdapter(kind).validate_python(value)
        except ValidationError:
            raise InputError(
                f"--{name} takes {'a whole number' if kind is int else 'true or false'}, not {value!r}."
            ) from None
    for name in set(schema.get("required", ())) - parameters.keys():
        raise InputError(f"This flow needs --{name}.")
    return checked
