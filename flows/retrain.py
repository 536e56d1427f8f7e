"""The main job: a table of ratings in; a measured version out, made current if it passes the gate."""

from dataclasses import asdict
from functools import partial
from typing import Any

from prefect import Flow, State
from prefect.runtime import deployment
from prefect.states import Completed
from pydantic_core import to_jsonable_python

from tasteflow.config.loading import load_config
from tasteflow.config.schema import Config
from tasteflow.flows.alarms import alarm
from tasteflow.flows.models import train_models
from tasteflow.flows.prepare import data_summary, divide, read_ratings
from tasteflow.http.links import links_to
from tasteflow.reports.pages import refresh_pages
from tasteflow.reports.summary import failure_lines, summary_lines
from tasteflow.store.live import record_live
from tasteflow.store.retention import collect_garbage
from tasteflow.tasks.gate import gate
from tasteflow.tasks.live import live
from tasteflow.tasks.publish import publish
from tasteflow.tasks.report import report
from tasteflow.tasks.runtime.display import show_summary, show_version, summary_on_failure
from tasteflow.tasks.runtime.stage import Run
from tasteflow.tasks.runtime.versioning import describe_version
from tasteflow.tasks.score import score


class _Retrain(Flow[[Config | None], State[dict[str, Any]]]):
    def serialize_parameters(self, parameters: dict[str, Any]) -> dict[str, Any]:
        """Prefect's own way imports FastAPI, which takes a tenth of a run that finds nothing new."""
        return {name: to_jsonable_python(value) for name, value in parameters.items()}


@partial(_Retrain, name="retrain", persist_result=False)
def retrain(config: Config | None = None) -> State[dict[str, Any]]:
    """Train and compare the models, and make the result the current version if it passes the gate.

    A version that is held back ends the run in the failed state HeldBack, and data that has stopped changing in Stale.

    Args:
        config: The settings. With none, those in tasteflow.toml where the run starts.
    """
    config = config or load_config()
    with summary_on_failure("retrain", partial(failure_lines, config)), Run.start(config) as run:
        summary = _train_and_publish(run, config)
        title, links = f"Summary of the retrain for version {summary['version']}", links_to(config, summary["version"])
        show_summary(title, summary_lines(config, summary), links)
        if summary["gate"]["outcome"] != "unchanged":  # otherwise its version's own run has the rest
            show_version(summary, run.artifacts["report"])
        nothing_new = summary["version"] == run.store.current()
    collect_garbage(run.store, config.keep_last, config.gate.anchor_days)
    if not summary["promoted"]:
        return alarm("Stale" if nothing_new else "HeldBack", summary["gate"]["reason"], summary)
    # By hand, training again on a file that has stopped changing is no fault.
    if summary["stale"] and deployment.id:
        return alarm("Stale", summary["stale"], summary)
    return Completed(message=summary["gate"]["reason"], data=summary)


def _train_and_publish(run: Run, config: Config) -> dict[str, Any]:
    try:
        at_start = run.store.history()
        ratings = read_ratings(run, config)
        prepared = divide(run, config, ratings)
        data = data_summary(ratings, prepared)
        candidate = describe_version(run, config, prepared, data, train_models(run, config, prepared))
        scored = score(run, candidate, config.n)
        report(run, candidate, scored)
        measured = live(run, candidate, at_start.current)
        decision, stale = gate(run, config, candidate.manifest, at_start, ratings.modified)
        if measured and decision.outcome == "promoted":  # ratings that the gate doubts say nothing of the old lists
            record_live(run.store, measured)
        if decision.outcome != "unchanged" or not run.store.page(candidate.manifest.version).exists():
            refresh_pages(run.store)
    except Exception:
        # Delisted items and removed users must leave the lists on a night when the run fails, too.
        publish(run, config, failing=True)
        raise
    manifest = candidate.manifest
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
        "published": publish(run, config),
        "data": data,
        "rejects": rejects.get("ingest"),
        "events_rejects": rejects.get("ingest:events"),
        "test_rejects": rejects.get("ingest:test"),
        "weights": manifest.weights,
        "blend": manifest.blend,
        "n": manifest.config["n"],
        "champions": manifest.champions,
        "metrics": manifest.metrics,
        "advice": run.artifacts["report"].facts["advice"],
        "new_items": scored.facts.get("new_items"),
        "live": measured,
        "stages": run.stages,
        "report": str(run.store.page(manifest.version)),
        "lists": str(scored.path / "lists"),
    }
