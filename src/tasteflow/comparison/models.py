"""One version's models against each other, from the per-user results that its run stored."""

from dataclasses import asdict
from itertools import combinations
from typing import Any

import numpy as np

from tasteflow.errors import unknown
from tasteflow.evaluation.evaluator import lists_in
from tasteflow.evaluation.metrics import summarise
from tasteflow.evaluation.significance import LIST_METRICS, RATING_METRICS, difference
from tasteflow.kernels.arrays import Arrays
from tasteflow.ranking.top_n import list_overlap
from tasteflow.store.frames import read_frame
from tasteflow.store.manifest import Manifest
from tasteflow.store.versions import Store

_USERS_FOR_OVERLAP = 1_000


def compare_models(store: Store, manifest: Manifest, against: str | None = None) -> dict[str, Any]:
    """Each model is set against the champion at each metric, or against the one named."""
    if against is not None and against not in manifest.models:
        raise unknown("model", against, manifest.models)
    evaluations = {name: store.artifact(manifest, f"evaluate:{name}") for name in manifest.models}
    for artifact in evaluations.values():
        artifact.verify()
    results = {name: read_frame(artifact.path / "users") for name, artifact in evaluations.items()}
    histories = next(iter(results.values()))["history"]
    median = int(np.median(histories)) if len(histories) else 0
    models = {
        name: {
            **manifest.metrics[name],
            "light": _among(results[name], histories <= median),
            "heavy": _among(results[name], histories > median),
            "fit_seconds": sum(
                store.artifact(manifest, f"fit:{part}").seconds for part in (name, *entry.settings.parts)
            ),
            "scoring_seconds": evaluations[name].seconds,
            "settings": asdict(entry.settings),
        }
        for name, entry in manifest.models.items()
    }
    differences = []
    for metric in (*RATING_METRICS, *LIST_METRICS):
        rival = against or manifest.champions["rater" if metric in RATING_METRICS else "ranker"]
        for name in results:
            if rival and name != rival and (change := difference(metric, results[name], results[rival])):
                differences.append({"model": name, "rival": rival, **asdict(change)})
    return {
        "version": manifest.version,
        "n": manifest.config["n"],
        "weights": manifest.weights,
        "blend": manifest.blend,
        "held_out": manifest.data["split"]["holdout"],
        "split": manifest.data["split"],
        "test": bool(manifest.data["test"]),
        "champions": manifest.champions,
        "baseline": manifest.baseline,
        "has_trend": bool(manifest.baseline and manifest.models[manifest.baseline].kind.needs_times),
        "light_up_to": median,
        "models": models,
        "differences": differences,
        "overlap": _overlaps(results),
    }


def _among(per_user: Arrays, users: Any) -> dict[str, float | None]:
    summary = summarise({name: values[users] for name, values in per_user.items()}, ())
    return {metric: summary[metric] for metric in ("rmse", "ndcg")}


def _overlaps(results: dict[str, Arrays]) -> dict[str, dict[str, float | None]]:
    lists = {name: lists_in(per_user) for name, per_user in results.items()}
    lists = {name: each[:: 1 + len(each) // _USERS_FOR_OVERLAP] for name, each in lists.items()}
    shares: dict[str, dict[str, float | None]] = {name: dict.fromkeys(results) for name in results}
    for first, second in combinations(results, 2):
        shares[first][second] = shares[second][first] = list_overlap(lists[first], lists[second])
    return shares
