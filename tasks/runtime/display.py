"""What a run shows in the Prefect UI."""

import base64
import json
import logging
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from typing import Any

from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.actions import ArtifactCreate, LogCreate
from prefect.client.schemas.objects import FlowRun
from prefect.context import EngineContext, get_run_context
from prefect.logging import get_run_logger

from tasteflow.reports.tables import Titled
from tasteflow.store.artifacts import Artifact
from tasteflow.text import format_cell, markdown_safe, printable, progress

_CHARTS = {
    "accuracy": "How good each model's lists are",
    "errors": "How far off each model's predicted ratings are",
    "training": "Training curves",
    "overlap": "What the models' lists share",
    "weights": "How far weights move the lists",
}


def announce(trouble: str) -> None:
    """In the run's log, and in the terminal if it has one."""
    get_run_logger().warning("%s", trouble)
    progress.note(trouble)


def show_tables(key: str, tables: Iterable[Titled]) -> None:
    """Tables show their text literally, which markdown would not."""
    for index, table in enumerate(tables, 1):
        rows = [{name or " ": format_cell(value, table.digits) for name, value in row.items()} for row in table.rows]
        _create("table", f"{key}-{index}" if index > 1 else key, json.dumps(rows), table.title)


def show_summary(title: str, lines: list[str], links: Mapping[str, str] | None = None) -> None:
    """As an artifact, and in the log. A run's page opens on that, oldest first, so it is dated just before the run."""
    client, run = _client_and_run()
    linked = (links or {}).items()
    first, text = (
        (run.expected_start_time or datetime.now(UTC)) - timedelta(seconds=2),
        "\n".join(map(printable, [title, *lines, *(f"{words}: {address}" for words, address in linked)])),
    )
    client.create_logs(
        [LogCreate(name="prefect.flow_runs", level=logging.INFO, message=text, timestamp=first, flow_run_id=run.id)]
    )
    paragraphs = [*map(markdown_safe, lines), *(f"[{words}](<{address}>)" for words, address in linked)]
    _create("markdown", "summary", "\n\n".join(paragraphs), title)


@contextmanager
def summary_on_failure(kind: str, lines: Callable[[], list[str]] = list) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        show_summary(f"Summary of a {kind} that failed", [f"The run failed: {error}", *lines()])
        raise


def show_version(summary: Mapping[str, Any], report: Artifact) -> None:
    data, version = summary["data"], summary["version"]
    shown = ("guests", "returns", "rejected", "events") if "events" in data else ("rejected", "duplicates", "ratings")
    counts = {key: data[key] for key in ("rows", *shown, "users", "items")}
    about = {"scale": "{low:g} to {high:g}".format(**data["scales"][0]), "aspects": ", ".join(data["aspects"])}
    about = {} if "events" in data else about
    show_tables("data", [Titled(f"The data of version {version}", [counts | about])])
    for key, table in zip(("comparison", "differences"), report.facts["tables"], strict=False):
        show_tables(key, [Titled(*table)])
    for name, svg in report.facts["charts"].items():
        show_chart(name, svg, f"{_CHARTS[name]}, version {version}")


def show_chart(name: str, svg: str, description: str) -> None:
    _create(
        "image", f"chart-{name}", "data:image/svg+xml;base64," + base64.b64encode(svg.encode()).decode(), description
    )


def _create(kind: str, key: str, data: str, description: str) -> None:
    client, run = _client_and_run()
    client.create_artifact(
        ArtifactCreate(type=kind, key=key, data=data, description=markdown_safe(description), flow_run_id=run.id)
    )


def _client_and_run() -> tuple[SyncPrefectClient, FlowRun]:
    """The run's own client: Prefect's helpers open a new one for each artifact."""
    context = get_run_context()
    assert isinstance(context, EngineContext) and isinstance(context.client, SyncPrefectClient) and context.flow_run
    return context.client, context.flow_run
