"""What a run shows in the Prefect UI."""

import base64
from collections.abc import Iterable, Mapping

from prefect.artifacts import create_image_artifact, create_table_artifact

from tasteflow.comparing.tables import Titled
from tasteflow.text import format_cell, markdown_safe


def show_tables(key: str, tables: Iterable[Titled]) -> None:
    """Tables show their text literally, which markdown would not."""
    for index, table in enumerate(tables):
        rows = [{name or " ": format_cell(value, table.digits) for name, value in row.items()} for row in table.rows]
        create_table_artifact(rows, f"{key}-{index + 1}" if index else key, markdown_safe(table.title))


def show_charts(charts: Mapping[str, str]) -> None:
    for name, svg in charts.items():
        create_image_artifact("data:image/svg+xml;base64," + base64.b64encode(svg.encode()).decode(), f"chart-{name}")
