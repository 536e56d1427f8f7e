"""The main job: a table of ratings in, a measured version out."""

from typing import Any

from prefect import flow
from tasteflow.flows.models import train_models
from tasteflow.flows.prepare import prepare
from tasteflow.tasks.publish import describe_version, publish
from tasteflow.tasks.report import report
from tasteflow.tasks.score import score
from tasteflow.tasks.stage import Run
from tasteflow.tasks.summary import run_summary

from tasteflow.config import Config
from tasteflow.store.versions import Store


@flow(name="retrain", persist_result=False)
def retrain(config: Config) -> dict[str, Any]:
    """Train and measure the models on the ratings, and make the result the current version."""
    run = Run(Store(config.store), config.workers)
    run.store.create()
    moves_at_start = run.store.moves()
    prepared, data = prepare(run, config)
    candidate = describe_version(run, config, prepared, data, train_models(run, config, prepared))
    score(run, candidate, config.n)
    report(run, candidate)
    promoted = publish(run, candidate, moves_at_start)
    return run_summary(run, candidate.manifest, data, promoted)
