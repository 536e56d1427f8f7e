"""The main job: a table of ratings in, a measured version out."""

from typing import Any

from prefect import flow
from tasteflow.flows.prepare import prepare
from tasteflow.tasks.evaluate import evaluate
from tasteflow.tasks.publish import describe_version, publish
from tasteflow.tasks.score import score
from tasteflow.tasks.stage import Run
from tasteflow.tasks.summary import run_summary
from tasteflow.tasks.train import train

from tasteflow.config import Config
from tasteflow.store.versions import Store


@flow(name="retrain", persist_result=False)
def retrain(config: Config) -> dict[str, Any]:
    """Train and measure the models on the ratings, and make the result the current version."""
    run = Run(Store(config.store), config.workers)
    run.store.create()
    moves_at_start = run.store.moves()
    prepared, data = prepare(run, config)
    side, columns = prepared.side, prepared.columns

    validation, metrics, served = {}, {}, {}
    for name, entry in config.entries().items():
        trial = train(run.about(name, "trial"), entry, side("trial"), config.seed)
        validation[name] = evaluate(
            run.about(name, "validation"), trial, side("trial"), side("validation"), columns, config.n
        ).facts
        measured = train(run.about(name), entry, side("train"), config.seed)
        metrics[name] = evaluate(
            run.about(name), measured, side("train"), side("holdout"), columns, config.n
        ).facts
        served[name] = train(run.about(name, "served"), entry, side("served"), config.seed)

    candidate = describe_version(run, config, prepared, data, served, metrics, validation)
    score(run, candidate, config.n)
    promoted = publish(run, candidate, moves_at_start)
    return run_summary(run, candidate.manifest, data, promoted)
