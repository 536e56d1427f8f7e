"""A version's report: one HTML page that needs no other file."""

from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, StrictUndefined

from tasteflow.comparing import charts
from tasteflow.comparing.lists import compare_lists
from tasteflow.comparing.models import compare_models
from tasteflow.comparing.tables import Titled, comparison_tables
from tasteflow.preferences import shifts_by_aspect
from tasteflow.serving.version import Version
from tasteflow.text import format_cell

_USERS_FOR_SHIFTS = 60


def write_report(version: Version, folder: Path) -> dict[str, Any]:
    """Returns what the Prefect UI shows of it: the tables of metrics and of differences, and the charts by name."""
    manifest = version.manifest
    comparison = compare_models(version.store, manifest)
    drawn = _draw(version, comparison)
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
        *comparison_tables(comparison),
        *comparison_tables(compare_lists(version, version.users.texts[user])),
        Titled("Settings, with those chosen on the validation slice", settings),
    ]
    environment = Environment(autoescape=True, undefined=StrictUndefined)
    template = environment.from_string(files(__package__).joinpath("report.jinja").read_text(encoding="utf-8"))
    page = template.render(manifest=manifest, tables=tables, charts=drawn.values(), cell=format_cell)
    (folder / "report.html").write_text(page, encoding="utf-8")
    return {"tables": tables[: 2 if comparison["differences"] else 1], "charts": drawn}


def _draw(version: Version, comparison: dict[str, Any]) -> dict[str, str]:
    manifest, models, n = version.manifest, comparison["models"], comparison["n"]
    drawn = {}
    # A model that only ranks is drawn with the RMSE of the model that supplies its ratings.
    raters = {name: version.rater_for(version.choose_ranker(name)) for name in models}
    points = {
        name: [(models[rater]["rmse"], models[name]["ndcg"])]
        for name, rater in raters.items()
        if rater and None not in (models[rater]["rmse"], models[name]["ndcg"])
    }
    if points:
        x_label = "RMSE of the ratings shown beside its lists (lower is better)"
        drawn["accuracy"] = charts.plot("Ratings against lists", points, x_label, f"nDCG@{n} (higher is better)")
    curves = {
        name: [(epoch, error * manifest.scales[0].unit) for epoch, error in enumerate(errors, 1)]
        for name in models
        if (errors := version.store.artifact(manifest, f"fit:{name}").facts.get("training_error"))
    }
    if curves:
        drawn["training"] = charts.plot("Training curves", curves, "epoch or sweep", "RMSE on training ratings")
    if len(models) > 1:
        drawn["overlap"] = charts.grid("What two models' lists share", comparison["overlap"])
    users = version.histories.take(version.sample_users(_USERS_FOR_SHIFTS))
    shifts = {
        name: shifts_by_aspect(version.model(name), users, version.counts, n)
        for name, entry in manifest.models.items()
        if manifest.aspects and entry.settings.takes_weights
    }
    if shifts:
        title = "How far doubling one aspect's weight moves the lists"
        drawn["weights"] = charts.bars(title, shifts, manifest.aspects, "share of entries changed")
    return drawn
