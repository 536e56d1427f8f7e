"""What was measured, in sentences that someone with no statistics can act on."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from tasteflow.data.times import DAY

BY_RATING = "highest predicted rating"
"""What to call a list that is simply in that order. It is no forecast of what someone will choose."""

METRICS = {
    "nDCG": "How near the top of their list people's next favourites were, from 0 (never listed) to 1 (always first).",
    "visitors": "The nDCG for people with no history. The other list metrics count returning users only.",
    "recall": "The share of the items that someone went on to like which were in their list.",
    "precision": "The share of someone's list that they went on to like.",
    "hits rated": "The mean rating that people gave to the listed items that they did try.",
    "RMSE": "The typical error of a predicted rating, in your ratings' units. Lower is better.",
    "MAE": "The mean error of a predicted rating. A few large misses count for less in it than in RMSE.",
    "coverage": "The share of the catalogue that is in anyone's list.",
    "popularity": "How many ratings the listed items have, as a multiple of those that people really chose.",
    "verdict": "A difference is better or worse only if its whole 95% interval is on one side of 0.",
}

_SURE = {
    "better": "That lead is larger than chance would give.",
    "worse": "That gap is larger than chance would give.",
    "cannot tell": "On this much data, that could be chance.",
}


def date_of(seconds: float) -> str:
    """In UTC, to the minute. datetime refuses a year that a slip can give."""
    return str(np.datetime64(int(seconds // 60), "m")).replace("T", " ")


def noun(split: Mapping[str, Any]) -> str:
    """What the data is made of: ratings, events or both."""
    return str(split.get("of", "ratings"))


def describe_rows(counts: Mapping[str, Any]) -> str:
    """Every row of a file is accounted for."""
    if "events" not in counts:
        return "{rows:,} rows, {rejected:,} rejected, {duplicates:,} duplicates: {ratings:,} ratings".format(**counts)
    pattern = "{rows:,} rows, {guests:,} of guests, {returns:,} returns, {rejected:,} rejected: {events:,} events"
    return pattern.format(**counts)


def describe_data(data: Mapping[str, Any]) -> str:
    events = (data.get("events_file") or {}).get("events", 0) + data.get("events", 0)
    amounts = [f"{data['ratings']:,} ratings"] * ("events" not in data) + [f"{events:,} events"] * bool(events)
    return f"{' and '.join(amounts)} by {data['users']:,} users of {data['items']:,} items"


def describe_new_items(new: Mapping[str, int]) -> str:
    share = new["entries"] / max(new["all_entries"], 1)
    have = "items have" if new["items"] > 1 else "item has"
    return (
        f"{new['items']:,} new {have} not been tried by anyone. The default lists hold {new['listed']:,} of them, in "
        f"{new['entries']:,} of their {new['all_entries']:,} entries ({share:.2%})."
    )


def describe_holdout(split: Mapping[str, Any], test: bool) -> str:
    """To follow the word "on"."""
    if test:
        return f"the {split['holdout']:,} {noun(split)} of the test file"
    if split.get("by") == "last":
        return f"the {split['holdout']:,} {noun(split)} that were their users' last"
    if not split.get("holdout_seconds"):
        return f"{split['holdout']:,} held-out {noun(split)}"
    days = split["holdout_seconds"] / DAY
    span = f"{days:,.0f} days" if days >= 1.5 else f"{days * 24:.3g} hours"
    return f"the {split['holdout']:,} {noun(split)} of the last {span}"


def split_caveats(split: Mapping[str, Any]) -> list[str]:
    caveats = []
    if split.get("why"):
        caveats.append(
            f"{noun(split).capitalize()} were held out by hash and not by time, because {split['why']}. "
            "Figures from such a holdout are higher than the future will bring."
        )
    if split.get("by") == "last":
        caveats.append(
            "The models saw what other users did later, so these figures are higher than the future will bring."
        )
    if split.get("period_seconds") and (doubted := split["doubted_times"]):
        count = f"{doubted:,} ratings have" if doubted > 1 else "1 rating has"
        caveats.append(f"{count} no time, or one in the future or long after the rest. Such ratings count as old.")
    return caveats


def lead(value: float, against: float, baseline: str, verdict: str) -> str:
    if not against:
        return f"{value:.4f}, where {baseline} has 0. {_SURE[verdict]}"
    gain = value / against - 1
    margin = f"{abs(gain):.0%} {'ahead of' if gain > 0 else 'behind'}" if abs(gain) >= 0.005 else "level with"
    return f"{value:.4f}, {margin} {baseline} ({against:.4f}). {_SURE[verdict]}"


def advice(comparison: Mapping[str, Any]) -> list[str]:
    """Which models to use, and why. `comparison` sets each model against the champions."""
    models, baseline = comparison["models"], comparison["baseline"]
    paragraphs = []
    for role, job, metric, title in (
        ("ranker", "lists", "ndcg", "nDCG"),
        ("rater", "predicted ratings", "rmse", "RMSE"),
    ):
        if not (champion := comparison["champions"][role]):
            continue
        changes = {each["model"]: each for each in comparison["differences"] if each["metric"] == metric}
        value, said = models[champion][metric], [f"Use {champion} for {job}."]
        if value is None:
            said.append("It is the default, as the holdout has no rating, or no liked one, to measure it by.")
        elif role == "ranker" and baseline in changes:
            flipped = {"better": "worse", "worse": "better"}.get(changes[baseline]["verdict"], "cannot tell")
            said.append(f"Its nDCG is {lead(value, changes[baseline]['value'], baseline, flipped)}")
        else:
            said.append(f"Its {title} is {value:.4f}.")
        if better := [name for name, each in changes.items() if each["verdict"] == "better"]:
            best = max(better, key=lambda name: abs(changes[name]["value"] - value))
            said[0] = (
                f"Try {best} for {job}, with --model {best}: it did clearly better on the holdout, with an {title} of "
                f"{changes[best]['value']:.4f}. The default is still {champion}, which was chosen on other data."
            )
        elif changes:
            beaten = all(each["verdict"] == "worse" for each in changes.values())
            said.insert(
                1, "It did clearly better than every other model." if beaten else "No model did clearly better."
            )
        if role == "ranker" and comparison["split"].get("by") == "time" and not comparison["has_trend"]:
            said.append("What is trending is often hard to beat, so add trending to your models to compare with it.")
        paragraphs.append(" ".join(said))
    return paragraphs


def describe_live(live: Mapping[str, Any]) -> str:
    baseline = live["baseline"].replace("most-rated", "the most rated items")
    return (
        f"Since version {live['version']} was trained, {live['users']:,} returning users have liked something new. For "
        f"them, its lists had a live nDCG of {lead(live['ndcg'], live['baseline_ndcg'], baseline, live['verdict'])}"
    )


def backtest_verdict(result: Mapping[str, Any]) -> str:
    baseline, changes = result["baseline"], result["differences"]
    if not changes:
        return f"There was no other model, or no returning user, to compare {baseline} by."
    best = max(changes, key=lambda each: each["value"])
    if not best["value"] and not best["against"]:
        return "No list held anything that a returning user went on to like, so the models cannot be told apart."
    standing = lead(best["value"], best["against"], baseline, best["verdict"])
    if best["value"] <= best["against"]:
        return f"No model beat {baseline}. The nearest was {best['model']}, whose nDCG was {standing}"
    return f"{best['model']} made the best lists. Its nDCG was {standing}"
