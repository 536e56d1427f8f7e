"""The charts, as SVG. A model has the same colour in all of them, and in every report."""

import zlib
from collections.abc import Mapping, Sequence
from typing import Any

import pygal
from pygal.style import Style

from tasteflow.models.registry import built_in, load_family
from tasteflow.ranking.shifts import shifts_by_aspect
from tasteflow.serving.version import Version

_USERS_FOR_SHIFTS = 60
_MOST_LIVE, _MOST_LABELLED = 30, 6
# Each shows on a light page and on a dark one.
_COLOURS = ("#2f86d0", "#e0661a", "#12a07a", "#cc79a7", "#d9a400", "#56b4e9", "#9467bd", "#d6455d", "#8a8a8a")
_OTHER_COLOURS = ("#7f9c2f", "#a9744f", "#3fa7a7", "#b05fd0", "#6f7fd8")
_LABEL_PLACES = """inline:
.bars .text-overlay .series .value { text-anchor: start; transform: translateX(3px) }
.lines .text-overlay .serie-0 .value { transform: translateY(-20px) }"""
_INK, _PAPER, _RULE = "var(--ink, #222)", "var(--paper, #fff)", "var(--rule, #ddd)"


def colour_of(model: str) -> str:
    usual = [name for name in built_in() if not load_family(name).textbook]
    colours = dict(zip(sorted(usual, key=lambda name: load_family(name).preference), _COLOURS, strict=False))
    return colours.get(model) or _OTHER_COLOURS[zlib.crc32(model.encode()) % len(_OTHER_COLOURS)]


def _chart(kind: Any, title: str, series: Mapping[str, Any], colours: Sequence[str] = (), **settings: Any) -> str:
    """Narrow enough for a phone, in the page's own colours, and with no script, as the report must fetch nothing."""
    style = Style(
        colors=colours or [colour_of(name) for name in series],
        value_colors=[_INK] * len(series),
        **dict.fromkeys(("foreground", "foreground_strong", "foreground_subtle"), _INK),
        **dict.fromkeys(("background", "plot_background"), _PAPER),
        **dict.fromkeys(("guide_stroke_color", "major_guide_stroke_color"), _RULE),
        **{f"{part}_font_size": 12 for part in ("label", "major_label", "value", "legend")},
        title_font_size=14,
        font_family="sans-serif",
        opacity=1,
        stroke_width=2,
    )
    usual: dict[str, Any] = {
        "width": 420,
        "height": 340,
        "margin": 12,
        "margin_bottom": 28,
        "legend_at_bottom": True,
        "legend_at_bottom_columns": 3,
    }
    usual["css"] = [*pygal.Config().css, _LABEL_PLACES]
    chart = kind(
        title=title, style=style, js=[], truncate_legend=-1, truncate_label=-1, max_scale=6, **usual | settings
    )
    for name, values in series.items():
        chart.add(name, values)
    return str(chart.render(is_unicode=True, disable_xml_declaration=True))


def _bars(title: str, values: Mapping[str, float], pattern: str = "{:.3f}") -> str:
    """One labelled bar for each model, the first at the top."""
    bars = [{"value": value, "color": colour_of(name)} for name, value in reversed(list(values.items()))]
    return _chart(
        pygal.HorizontalBar,
        title,
        {"": bars},
        x_labels=list(values)[::-1],
        range=(0, 1.25 * max(values.values()) or 1),
        height=90 + 26 * len(values),
        formatter=pattern.format,
        print_values=True,
        print_values_position="top",
        show_legend=False,
        classes=["pygal-chart", "bars"],
    )


def _lines(title: str, labels: Sequence[str], series: Mapping[str, Sequence[Any]], **settings: Any) -> str:
    """The first series has its values above its points and the second below, as many as there is room for."""
    every = 1 + (len(labels) - 1) // _MOST_LABELLED

    def point(value: float | None, labelled: bool) -> dict[str, Any]:
        return {"value": value, "formatter": ("{:.3f}" if labelled else "").format}

    points = {
        name: [point(value, rank < 2 and at % every == 0) for at, value in enumerate(values)]
        for rank, (name, values) in enumerate(series.items())
    }
    top = max(value or 0 for values in series.values() for value in values)
    shown = [label if at % every == 0 else "" for at, label in enumerate(labels)]
    return _chart(
        pygal.Line, title, points, x_labels=shown, x_label_rotation=30, print_values=True, include_x_axis=True,
        margin_right=44, height=400, classes=["pygal-chart", "lines"], range=(0, 1.15 * top or 1), **settings,
    )  # fmt: skip


def draw_charts(version: Version, comparison: dict[str, Any]) -> dict[str, str]:
    manifest, models, n = version.manifest, comparison["models"], comparison["n"]
    drawn = {}
    for key, metric, title, sign in (
        ("accuracy", "ndcg", f"Lists: nDCG@{n} (longer is better)", -1),
        ("errors", "rmse", "Predicted ratings: RMSE (shorter is better)", 1),
    ):
        if values := {name: each[metric] for name, each in models.items() if each[metric] is not None}:
            drawn[key] = _bars(title, dict(sorted(values.items(), key=lambda pair: sign * pair[1])))
    champion = manifest.rankers[0]
    if shares := {name: share for name, share in comparison["overlap"][champion].items() if share is not None}:
        drawn["overlap"] = _bars(f"What each model's lists share with {champion}'s", shares, "{:.0%}")
    users = version.histories.take(version.sample_users(_USERS_FOR_SHIFTS))
    shifts = {
        name: sum(shifts_by_aspect(version.model(name).mix, version.model(name).reads(users), version.counts, n))
        / len(manifest.aspects)
        for name, entry in manifest.models.items()
        if manifest.aspects and entry.settings.takes_weights
    }
    if shifts:
        drawn["weights"] = _bars("How much of a list changes when one aspect's weight doubles", shifts, "{:.0%}")
    curves = {
        name: [(epoch, error * manifest.scales[0].unit) for epoch, error in enumerate(errors, 1)]
        for name in models
        if (errors := version.store.artifact(manifest, f"fit:{name}").facts.get("training_error"))
    }
    if curves:
        axes = {"x_title": "epoch or sweep", "y_title": "RMSE on training ratings"}
        drawn["training"] = _chart(pygal.XY, "Training curves", curves, show_dots=False, **axes)
    return drawn


def live_chart(record: Sequence[Mapping[str, Any]]) -> str:
    record, last = record[-_MOST_LIVE:], record[-1]
    series = {
        "the live lists": [each["ndcg"] for each in record],
        last["baseline"].replace("-", " "): [each["baseline_ndcg"] for each in record],
    }
    colours = [
        colour_of(last["model"]),
        colour_of(last["baseline"]) if last["baseline"] in built_in() else _COLOURS[-1],
    ]
    labels = [f"{each['version'][:6]}, {each['until'][5:10]}" for each in record]
    return _lines("nDCG of each version while it was live", labels, series, colours=colours, margin_left=30)


def backtest_chart(result: Mapping[str, Any]) -> str:
    periods, pooled = result["periods"], result["metrics"]
    best_first = sorted(pooled, key=lambda name: -(pooled[name]["ndcg"] or 0))
    best_first = list(dict.fromkeys([best_first[0], result["baseline"], *best_first]))
    series = {name: [period["metrics"][name]["ndcg"] for period in periods] for name in best_first}
    title = f"nDCG@{result['n']} for returning users, by the start of the period"
    return _lines(title, [period["start"][:10] for period in periods], series, margin_left=30)
