"""Describing the version that a run has made."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from prefect.runtime import flow_run

from tasteflow.config.schema import Config
from tasteflow.evaluation.champions import order_models
from tasteflow.store.artifacts import Artifact, digest_of
from tasteflow.store.manifest import Manifest
from tasteflow.store.versions import now
from tasteflow.tasks.runtime.references import Candidate, Fitted, Prepared, Trained
from tasteflow.tasks.runtime.stage import Run, identity


def describe_version(
    run: Run,
    config: Config,
    prepared: Prepared,
    data: dict[str, Any],
    models: Mapping[str, Trained],
) -> Candidate:
    """The ID comes from the cleaned rows, the settings and the code; not from the file's bytes or path."""
    names = run.artifacts["catalogue"].part("content")
    # These stages' keys cover their code and settings. Those upstream also cover the file's bytes.
    keys = {
        label: artifact.name
        for label, artifact in run.artifacts.items()
        if ":" in label and not label.startswith("ingest")
    }
    version = digest_of([prepared, names, keys], default=identity)[:12]
    made_of: list[Artifact | Fitted] = [names, *(model.served for model in models.values())]
    settings = config.model_dump(mode="json")
    if earlier := run.store.intact(version):
        # The same rows may now come from another file, which must not be overwritten either.
        places = {section: settings[section] for section in ("data", "publish")}
        return Candidate(run.store, replace(earlier, artifacts=run.folders(), config=earlier.config | places), made_of)
    entries = {name: model.served.entry for name, model in models.items()}
    validation = {name: model.validation for name, model in models.items()}
    current = run.store.intact(run.store.current())
    holders = current.champions if current else {}
    manifest = Manifest(
        version=version,
        created=now(),
        flow_run=flow_run.id,
        config=settings,
        data=data,
        aspects=prepared.columns[1:],
        scales=prepared.scales,
        weights=prepared.target.named(prepared.columns[1:]),
        blend=config.blend,
        models=entries,
        artifacts=run.folders(),
        metrics={name: model.holdout.facts for name, model in models.items()},
        validation={name: artifact.facts for name, artifact in validation.items()},
        raters=order_models(entries, validation, "rmse", holders.get("rater")),
        rankers=order_models(entries, validation, "ndcg", holders.get("ranker")),
    )
    return Candidate(run.store, manifest, made_of)
