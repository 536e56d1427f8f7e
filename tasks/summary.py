"""What a run reports: the result of `tasteflow.train`, and the output of `train --json`."""

from dataclasses import asdict
from typing import Any

import numpy as np
from tasteflow.tasks.prepared import Prepared
from tasteflow.tasks.stage import Run

from tasteflow.comparing.gate import Decision
from tasteflow.models.neighbours import MOST_RATINGS_PER_USER
from tasteflow.store.artifacts import Artifact
from tasteflow.store.manifest import Manifest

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
    run: Run, manifest: Manifest, data: dict[str, Any], decision: Decision, published: dict[str, Any] | None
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
