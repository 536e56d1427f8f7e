"""Prefect reports home unless told not to, from the moment that it is imported."""

import os

PREFECT_SILENCE = {
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS": "false",
    "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
}


def switch_off() -> None:
    """Each package that imports Prefect calls this first. Child processes inherit it."""
    os.environ.update(PREFECT_SILENCE, DO_NOT_TRACK="1")
