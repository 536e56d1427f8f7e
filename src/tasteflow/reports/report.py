"""A version's report, and a backtest's: each is one HTML page that needs no other file."""

from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, StrictUndefined

from tasteflow.comparison.lists import compare_lists
from tasteflow.comparison.models import compare_models
from tasteflow.config.options import RecommendOptions
from tasteflow.reports.charts import backtest_chart, colour_of, draw_charts
from tasteflow.reports.tables import Titled, backtest_tables, comparison_tables
from tasteflow.reports.wording import (
    METRICS,
    advice,
    backtest_verdict,
    describe_data,
    describe_holdout,
    describe_new_items,
    noun,
    split_caveats,
)
from tasteflow.serving.version import Version
from tasteflow.text import format_cell

_MAIN_COLUMNS = ("model", "nDCG@", "metric", "verdict", "against")


def write_report(version: Version, scored: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """Returns what the Prefect UI shows of it: the advice, the first tables, and the charts by name."""
    manifest = version.manifest
    comparison = compare_models(version.store, manifest)
    drawn = draw_charts(version, comparison)
    # Someone with more ratings than most, so that the models have something to go on.
    user = np.argsort(version.histories.lengths, kind="stable")[len(version.users) * 3 // 4]
    chosen = {name: each["settings"] for name, each in comparison["models"].items()}
    settings = [
        {"model": name, "settings": ", ".join(f"{key} = {value}" for key, value in plain.items())}
        for name, each in chosen.items()
        if (plain := {key: value for key, value in each.items() if not isinstance(value, dict | None)})
    ]
    learnt = [
        Titled(
            f"The blend of {name}",
            [
                {"signal": row, **{key: table.get(row) for key, table in found.items()}}
                for row in {signal: None for table in found.values() for signal in table}
            ],
            2,
        )
        for name, each in chosen.items()
        if (found := {key.replace("_", " "): value for key, value in each.items() if isinstance(value, dict) and value})
    ]
    tables = [
        *comparison_tables(comparison).values(),
        *comparison_tables(compare_lists(version, version.users.texts[user], RecommendOptions())).values(),
        Titled("Settings, with those chosen on the validation slice", settings),
        *learnt,
    ]
    data, split = manifest.data, manifest.data["split"]
    basis = [
        f"The models learnt from {describe_data(data)}, on {manifest.created[:10]}. They were measured on "
        f"{describe_holdout(split, bool(data['test']))}, which they were not shown for this. The defaults were chosen "
        f"on other {noun(split)}.",
        *split_caveats(split),
        *map(describe_new_items, filter(None, [scored.get("new_items")])),
    ]
    advised = advice(comparison)
    _write_page(folder, f"tasteflow version {manifest.version}", advised, basis, list(drawn.values()), tables)
    return {"advice": advised, "tables": tables[: 2 if comparison["differences"] else 1], "charts": drawn}


def write_backtest(result: dict[str, Any], folder: Path) -> str:
    """Returns the chart."""
    basis = "For each period, the models were trained on everything before it, and measured on what people did in it."
    chart = backtest_chart(result)
    _write_page(folder, "tasteflow backtest", [backtest_verdict(result)], [basis], [chart], backtest_tables(result))
    return chart


def _write_page(
    folder: Path, title: str, advice: list[str], basis: list[str], charts: list[str], tables: list[Titled]
) -> None:
    environment = Environment(autoescape=True, undefined=StrictUndefined)
    template = environment.from_string(files(__package__).joinpath("page.jinja").read_text(encoding="utf-8"))
    headings = " ".join(name for table in tables for row in table.rows[:1] for name in row)
    metrics = {name: meaning for name, meaning in METRICS.items() if name in headings}
    page = template.render(
        title=title, advice=advice, basis=basis, charts=charts, tables=list(map(_main_columns_first, tables)),
        metrics=metrics, cell=format_cell, colour_of=colour_of,
    )  # fmt: skip
    (folder / "report.html").write_text(page, encoding="utf-8")


def _main_columns_first(table: Titled) -> Titled:
    """A phone shows about three columns before the reader must scroll."""

    def place(column: tuple[str, Any]) -> int:
        return next((at for at, start in enumerate(_MAIN_COLUMNS) if column[0].startswith(start)), len(_MAIN_COLUMNS))

    return table._replace(rows=[dict(sorted(row.items(), key=place)) for row in table.rows])
