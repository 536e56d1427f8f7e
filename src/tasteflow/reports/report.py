"""A version's report: one HTML page that needs no other file."""

from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, StrictUndefined

from tasteflow.comparison.lists import compare_lists
from tasteflow.comparison.models import compare_models
from tasteflow.config.options import RecommendOptions
from tasteflow.reports.charts import draw_charts
from tasteflow.reports.tables import Titled, comparison_tables
from tasteflow.serving.version import Version
from tasteflow.text import format_cell


def write_report(version: Version, folder: Path) -> dict[str, Any]:
    """Returns what the Prefect UI shows of it: the tables of metrics and of differences, and the charts by name."""
    manifest = version.manifest
    comparison = compare_models(version.store, manifest)
    drawn = draw_charts(version, comparison)
    # Someone with more ratings than most, so that the models have something to go on.
    user = np.argsort(version.histories.lengths, kind="stable")[len(version.users) * 3 // 4]
    settings = [
        {
            "model": name,
            "settings": ", ".join(f"{key} = {value}" for key, value in each["settings"].items() if value is not None),
        }
        for name, each in comparison["models"].items()
    ]
    tables = [
        *comparison_tables(comparison).values(),
        *comparison_tables(compare_lists(version, version.users.texts[user], RecommendOptions())).values(),
        Titled("Settings, with those chosen on the validation slice", settings),
    ]
    environment = Environment(autoescape=True, undefined=StrictUndefined)
    template = environment.from_string(files(__package__).joinpath("report.jinja").read_text(encoding="utf-8"))
    page = template.render(manifest=manifest, tables=tables, charts=drawn.values(), cell=format_cell)
    (folder / "report.html").write_text(page, encoding="utf-8")
    return {"tables": tables[: 2 if comparison["differences"] else 1], "charts": drawn}
