"""A comparison as titled tables. The terminal, the HTML report and the Prefect UI all show these."""

from collections.abc import Mapping
from itertools import zip_longest
from typing import Any, NamedTuple

from tasteflow.data.weights import describe_weights
from tasteflow.reports.wording import BY_RATING, describe_holdout, noun
from tasteflow.text import shortened

Comparison = Mapping[str, Any]

_NAMES = {"rmse": "RMSE", "mae": "MAE", "ndcg": "nDCG", "recall": "recall", "precision": "precision"}


class Titled(NamedTuple):
    title: str
    rows: list[dict[str, Any]]
    digits: int = 4


def comparison_tables(comparison: Comparison) -> dict[str, Titled]:
    """By a short name."""
    if "lists" in comparison:
        return {"lists": _lists(comparison)}
    tables = _versions(comparison) if "rival" in comparison else _models(comparison)
    return {name: table for name, table in tables.items() if table.rows}


def headline(metrics: Mapping[str, Mapping[str, Any]], champions: Mapping[str, Any], n: int) -> list[dict[str, Any]]:
    jobs = {"rater": "ratings", "ranker": "lists"}
    rows = [
        {
            "model": name,
            **{title if key in ("rmse", "mae") else f"{title}@{n}": each[key] for key, title in _NAMES.items()},
            "visitors": each.get("visitor_ndcg"),
            "hits rated": each["liked"],
            "champion": " and ".join(job for role, job in jobs.items() if champions.get(role) == name),
        }
        for name, each in metrics.items()
    ]
    return _without_empty(rows, ("RMSE", "MAE", "hits rated"))


def _without_empty(rows: list[dict[str, Any]], endings: tuple[str, ...]) -> list[dict[str, Any]]:
    """Less the columns with these endings that no row has a value in, as with errors of ratings on events."""
    empty = {name for name in rows[0] if name.endswith(endings) and all(row[name] is None for row in rows)}
    return [{name: value for name, value in row.items() if name not in empty} for row in rows]


def backtest_tables(result: Mapping[str, Any]) -> list[Titled]:
    periods, verdicts = result["periods"], {each["model"]: each["verdict"] for each in result["differences"]}
    pooled = [
        {key: value for key, value in row.items() if key not in ("champion", "MAE")}
        | {f"against {result['baseline']}": verdicts.get(row["model"], "")}
        for row in headline(result["metrics"], {}, result["n"])
    ]
    shown = sorted(result["metrics"], key=lambda name: -(result["metrics"][name]["ndcg"] or 0))
    by_period = [
        {
            "from": each["start"],
            "users": each["returning_users"],
            **{name: each["metrics"][name]["ndcg"] for name in shown},
        }
        for each in periods
    ]
    ratings = sum(each["ratings"] for each in periods)
    title = f"On the {ratings:,} {noun(result)} from {periods[0]['start']} to {periods[-1]['end']}"
    return [Titled(f"{title} UTC", pooled), Titled(f"nDCG@{result['n']} for returning users, by period", by_period)]


def _models(comparison: Comparison) -> dict[str, Titled]:
    models, target = comparison["models"], _target(comparison, comparison["split"])
    by_column = [
        {
            "model": name,
            **{f"{column} {_NAMES[key]}": errors[key] for column, errors in each["columns"].items() for key in errors},
        }
        for name, each in models.items()
        if len(each["columns"]) > 1 and each["columns"]["overall"]["rmse"] is not None
    ]
    by_activity = [
        {
            "model": name,
            **{f"{group} {_NAMES[key]}": each[group][key] for key in ("rmse", "ndcg") for group in ("light", "heavy")},
        }
        for name, each in models.items()
    ]
    titles = {
        "coverage": "coverage",
        "popularity": "popularity",
        "fit_seconds": "fit (s)",
        "scoring_seconds": "scoring (s)",
    }
    costs = [{"model": name, **{title: each[key] for key, title in titles.items()}} for name, each in models.items()]
    differences = [
        {"model": each["model"], "against": each["rival"], **_verdict(each)}
        for each in comparison["differences"]
        if each["metric"] in ("rmse", "ndcg")
    ]
    title = f"Version {comparison['version']}, on {describe_holdout(comparison['split'], comparison['test'])}{target}"
    overlap = [{"model": name, **shares} for name, shares in comparison["overlap"].items()]
    return {
        "metrics": Titled(title, headline(models, comparison["champions"], comparison["n"])),
        "differences": Titled("Differences, with 95% intervals over users", differences),
        "columns": Titled("Errors by rating column", by_column, 3),
        "activity": Titled(
            f"Light users (up to {comparison['light_up_to']} items) and heavy ones",
            _without_empty(by_activity, ("RMSE",)),
        ),
        "costs": Titled("Share of the catalogue listed, how popular the listed items are, and time taken", costs, 2),
        "overlap": Titled("Share of entries that two models' lists have in common", overlap, 2),
    }


def _target(comparison: Comparison, split: Mapping[str, Any]) -> str:
    return f", {describe_weights(comparison['weights'], comparison['blend'])}" * (noun(split) != "events")


def _versions(comparison: Comparison) -> dict[str, Titled]:
    rows = [
        {"model": each["model"], "metric": None, "before": each["against"], "after": each["value"], **_verdict(each)}
        for each in comparison["differences"]
        if each["metric"] in ("rmse", "ndcg")
    ]
    title = f"Version {comparison['version']} against {comparison['rival']}"
    return {
        "differences": Titled(f"{title}, on {comparison['pairs']:,} {noun(comparison)} that neither trained on", rows),
        "lists": Titled(f"{title}: the default lists", [{"share of new entries": comparison["lists_changed"]}], 2),
    }


def _verdict(change: Mapping[str, Any]) -> dict[str, Any]:
    return {
        "metric": _NAMES[change["metric"]],
        "difference": change["value"] - change["against"],
        "from": change["low"],
        "to": change["high"],
        "verdict": change["verdict"],
    }


def _lists(comparison: Comparison) -> Titled:
    def cell(entry: Mapping[str, Any]) -> str:
        return shortened(entry["name"] or entry["item"], 25) + (f" +{entry['also_in']}" if entry["also_in"] else "")

    lists = comparison["lists"]
    rows = [
        {"rank": place, **{name: entry and cell(entry) for name, entry in zip(lists, entries, strict=True)}}
        for place, entries in enumerate(zip_longest(*lists.values()), 1)
    ]
    target = _target(comparison, comparison)
    title = f"For {comparison['user']}, version {comparison['version']}{target}: each model's list"
    order = f" Those of {', '.join(comparison['by_rating'])} are by {BY_RATING}." if comparison["by_rating"] else ""
    return Titled(f"{title}. After an item, +2 means that two other lists hold it too.{order}", rows)
