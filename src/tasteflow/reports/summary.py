"""A run's summary, in words."""

from typing import Any

from tasteflow.config.schema import Config
from tasteflow.errors import quoted
from tasteflow.reports.wording import (
    date_of,
    describe_data,
    describe_live,
    describe_new_items,
    describe_rows,
    split_caveats,
)
from tasteflow.store.versions import Store

FORMULA_IDS = "start with =, +, - or @, which a spreadsheet would run"
EXACT_FORMATS = "JSON Lines (.jsonl), Parquet and PostgreSQL can hold them."


def summary_lines(config: Config, summary: dict[str, Any]) -> list[str]:
    """They are kept in Prefect's database, so they name no user and quote no row."""
    data, decision, champions = summary["data"], summary["gate"], summary["champions"]
    newest = "There are no times."
    if data["newest"] is not None:
        newest = f"The newest {'event' if 'events' in data else 'rating'} is from {date_of(data['newest'])} UTC."
    rater = f", and {champions['rater']} for ratings" if champions["rater"] else ""
    lines = [
        f"Source: {config.data.source}",
        f"Data: {describe_data(data)}, from {data['rows']:,} rows ({data['rejected']:,} rejected). {newest}",
        "events" in data and f"Rows: {describe_rows(data)}.",
        data["events_file"] and f"Events file: {describe_rows(data['events_file'])}.",
        f"Champions: {champions['ranker']} for lists{rater}.",
        *summary["advice"],
        *split_caveats(data["split"]),
        summary["new_items"] and describe_new_items(summary["new_items"]),
        summary["live"] and describe_live(summary["live"]),
        decision["reason"],
        *(f"Also, {finding}." for finding in decision["findings"] if finding not in decision["reason"]),
        summary["promoted"] and summary["stale"],
        decision["lists_changed"] is not None
        and f"{decision['lists_changed']:.0%} of the entries in the lists are new.",
        summary["published"] and describe_published(summary["published"]),
        f"Report: {summary['report']}",
    ]
    return [line for line in lines if line]


def failure_lines(config: Config) -> list[str]:
    current = Store(config.store).current()
    return [
        f"Source: {config.data.source or 'none is set'}",
        f"Version {current} is current." if current else "There is no current version.",
    ]


def describe_published(published: dict[str, Any]) -> str:
    """It names no user or item, because Prefect keeps it."""
    sentences = ["Published {rows:,} rows of version {version} to {to}.".format(**published)]
    counts = {kind: published[f"{kind}s_left_out"] for kind in ("user", "item")}
    if left_out := [f"{count:,} {kind}{'s' * (count > 1)}" for kind, count in counts.items() if count]:
        sentences += [f"The CSV leaves out {' and '.join(left_out)} whose IDs {FORMULA_IDS}.", EXACT_FORMATS]
    if columns := published["columns_left_out"]:
        sentences.append(f"The table has no column for {quoted(columns)}.")
    if similar := published.get("similar"):
        sentences.append(describe_published(similar))
    return " ".join(sentences)
