"""What a run reports: the result of `tasteflow.train`, the output of `train --json`, and its page's summary."""

from dataclasses import asdict
from typing import Any

import numpy as np
from tasteflow.tasks.prepared import Prepared
from tasteflow.tasks.stage import Run

from tasteflow.comparing.gate import Decision
from tasteflow.config import Config
from tasteflow.models.neighbours import MOST_RATINGS_PER_USER
from tasteflow.serving.publishing import describe_published
from tasteflow.store.artifacts import Artifact
from tasteflow.store.manifest import Manifest
from tasteflow.store.versions import Store

_COUNTS = ("rows", "rejected", "duplicates", "ratings")


def data_summary(ingested: Artifact, test: Artifact | None, catalogue: Artifact, prepared: Prepared) -> dict[str, Any]:
    lengths = np.diff(prepared.rows.open().array("all/starts"))
    return {
        **ingested.facts,
        "notes": ingested.facts["notes"] + catalogue.facts["notes"],
        "users": prepared.rows.facts["users"],
        "items": prepared.rows.facts["items"],
        "digest": prepared.rows.digest,
        "capped_users": int((lengths > MOST_RATINGS_PER_USER).sum()),
        "split": prepared.sides.facts,
        "test": test and {count: test.facts[count] for count in _COUNTS},
    }


def run_summary(
    run: Run,
    manifest: Manifest,
    data: dict[str, Any],
    decision: Decision,
    stale: str | None,
    published: dict[str, Any] | None,
) -> dict[str, Any]:
    rejects = {
        label: str(artifact.path / "rejects.csv")
        for label, artifact in run.artifacts.items()
        if label.startswith("ingest") and artifact.facts["rejected"]
    }
    return {
        "version": manifest.version,
        "promoted": decision.passed,
        "gate": asdict(decision),
        "stale": stale,
        "published": published,
        "data": data,
        "rejects": rejects.get("ingest"),
        "test_rejects": rejects.get("ingest:test"),
        "weights": manifest.weights,
        "blend": manifest.blend,
        "n": manifest.config["n"],
        "champions": manifest.champions,
        "metrics": manifest.metrics,
        "stages": run.stages,
        "report": str(run.artifacts["report"].path / "report.html"),
        "lists": str(run.artifacts["score"].path / "lists"),
    }


def summary_lines(config: Config, summary: dict[str, Any]) -> list[str]:
    """They are kept in Prefect's database, so they name no user and quote no row."""
    data, decision, champions = summary["data"], summary["gate"], summary["champions"]
    counts = "{ratings:,} ratings by {users:,} users of {items:,} items, from {rows:,} rows ({rejected:,} rejected)"
    newest = "The ratings have no times."
    if data["newest"] is not None:
        minute = np.datetime64(int(data["newest"] // 60), "m")  # datetime refuses a year that a slip can give
        newest = f"The newest rating is from {str(minute).replace('T', ' ')} UTC."
    rater = f", and {champions['rater']} for ratings" if champions["rater"] else ""
    lines = [
        f"Source: {config.data.source}",
        f"Data: {counts.format(**data)}. {newest}",
        f"Champions: {champions['ranker']} for lists{rater}.",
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
