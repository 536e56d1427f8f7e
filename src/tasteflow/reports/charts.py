"""A version's charts, as SVG."""

from collections.abc import Mapping
from typing import Any

import pygal
from pygal.style import Style

from tasteflow.ranking.shifts import shifts_by_aspect
from tasteflow.serving.version import Version

_USERS_FOR_SHIFTS = 60
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555", "#9467bd")
_STYLE = Style(
    colors=_COLOURS,
    background="#fff",
    font_family="sans-serif",
    opacity=1,
    guide_stroke_color="#ddd",
    major_guide_stroke_color="#ddd",
    stroke_width=2,
    title_font_size=13,
    legend_font_size=11,
)


def _chart(kind: Any, title: str, series: Mapping[str, Any], **settings: Any) -> str:
    """With no script from elsewhere, as the report must fetch nothing."""
    chart = kind(
        title=title,
        style=_STYLE,
        width=560,
        height=360,
        explicit_size=True,
        js=[],
        truncate_legend=-1,
        truncate_label=-1,
        **settings,
    )
    for name, values in series.items():
        chart.add(name, values)
    return str(chart.render(is_unicode=True, disable_xml_declaration=True))


def draw_charts(version: Version, comparison: dict[str, Any]) -> dict[str, str]:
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
        axes = {"x_title": "RMSE of its ratings (lower is better)", "y_title": f"nDCG@{n} (higher is better)"}
        drawn["accuracy"] = _chart(pygal.XY, "Ratings against lists", points, dots_size=6, **axes)
    curves = {
        name: [(epoch, error * manifest.scales[0].unit) for epoch, error in enumerate(errors, 1)]
        for name in models
        if (errors := version.store.artifact(manifest, f"fit:{name}").facts.get("training_error"))
    }
    if curves:
        axes = {"x_title": "epoch or sweep", "y_title": "RMSE on training ratings"}
        drawn["training"] = _chart(pygal.XY, "Training curves", curves, show_dots=False, **axes)
    if len(models) > 1:
        shares = {name: list(row.values()) for name, row in comparison["overlap"].items()}
        labels = {"x_labels": list(models), "x_label_rotation": 30, "show_legend": False}
        drawn["overlap"] = _chart(pygal.Dot, "What two models' lists share (a larger dot is more)", shares, **labels)
    users = version.histories.take(version.sample_users(_USERS_FOR_SHIFTS))
    shifts = {
        name: shifts_by_aspect(version.model(name).mix, users, version.counts, n)
        for name, entry in manifest.models.items()
        if manifest.aspects and entry.settings.takes_weights
    }
    if shifts:
        by_aspect = {aspect: [each[at] for each in shifts.values()] for at, aspect in enumerate(manifest.aspects)}
        labels = {"x_labels": list(shifts), "x_label_rotation": 30, "y_title": "share of entries changed"}
        drawn["weights"] = _chart(
            pygal.Bar, "How far doubling one aspect's weight moves the lists", by_aspect, **labels
        )
    return drawn
