"""The modelling half of a run: each model is adapted, measured and then refitted."""

from collections.abc import Mapping
from concurrent.futures import Future
from dataclasses import replace

from tasteflow.config.schema import Config
from tasteflow.errors import InputError
from tasteflow.evaluation.adapting import VALIDATION_USERS
from tasteflow.models.registry import Entry
from tasteflow.store.artifacts import Artifact
from tasteflow.tasks.evaluate import evaluate
from tasteflow.tasks.fit import train
from tasteflow.tasks.runtime.references import Fitted, Prepared, Trained
from tasteflow.tasks.runtime.stage import Run
from tasteflow.text import progress


def usable_entries(config: Config, prepared: Prepared) -> dict[str, Entry]:
    """Less those that need what the data lacks. To ask for one of those by name is an error."""
    kinds, split, usable = prepared.rows.facts["kinds"], prepared.sides.facts, {}
    for name, entry in config.entries().items():
        lacking = None
        if entry.rates and "ratings" not in kinds:
            lacking = "ratings, and this data is events"
        elif entry.kind.needs_events and "events" not in kinds:
            lacking = "events, and this data is ratings"
        elif entry.kind.needs_times and not split["period_seconds"]:
            lacking = f"the ratings' times, and {split['why'] or 'there are none to use'}"
        if lacking and name in (config.models or ()):
            raise InputError(f"{name} needs {lacking}.")
        if not lacking:
            usable[name] = entry if "ratings" in kinds else replace(entry, settings=entry.settings.without_ratings())
    if needy := [name for name, entry in usable.items() if not usable.keys() >= set(entry.settings.parts)]:
        raise InputError(f"{needy[0]} is made of a model that this data cannot train.")
    return usable


def parts_first(entries: Mapping[str, Entry]) -> list[list[str]]:
    """The models that stand alone, and then those that are made of them."""
    return [[name for name, entry in entries.items() if bool(entry.settings.parts) == made] for made in (False, True)]


def validate(
    run: Run, config: Config, prepared: Prepared, name: str, entry: Entry, trials: Mapping[str, Fitted]
) -> tuple[Fitted, Artifact]:
    """Fit without the validation slice, and measure on it."""
    seen, unseen = prepared.side("trial"), prepared.side("validation")
    fitted = train(run.about(name, "trial"), entry, prepared.side("trial", entry), config.seed, trials, unseen)
    return fitted, evaluate(
        run.about(name, "validation"), fitted, seen, unseen, prepared.columns, config.n, VALIDATION_USERS
    )


def train_models(run: Run, config: Config, prepared: Prepared) -> dict[str, Trained]:
    """On a cluster they run side by side, and each fit of a model that is made of others waits only for theirs."""
    entries, side = usable_entries(config, prepared), prepared.side
    trials, measured, served = ({name: Future[Fitted]() for name in entries} for _ in range(3))
    trained = {}

    def train_one(name: str) -> None:
        def parts(fits: Mapping[str, Future[Fitted]]) -> dict[str, Fitted]:
            return {part: fits[part].result() for part in entries[name].settings.parts}

        try:
            trial, validation = validate(run, config, prepared, name, entries[name], parts(trials))
            trials[name].set_result(trial)
            entry = trial.entry
            fitted = train(run.about(name), entry, side("train", entry), config.seed, parts(measured))
            measured[name].set_result(fitted)
            holdout = evaluate(run.about(name), fitted, side("train"), side("holdout"), prepared.columns, config.n)
            final = train(run.about(name, "served"), entry, side("served", entry), config.seed, parts(served))
            served[name].set_result(final)
        finally:
            for fits in (trials, measured, served):
                fits[name].cancel()  # if it failed, nothing must go on waiting for it
        trained[name] = Trained(final, validation, holdout)
        progress.advance(len(trained), len(entries))

    with progress.step("training the models"):
        alone, composite = parts_first(entries)
        needed = [name for name in alone if any(name in entries[each].settings.parts for each in composite)]
        run.each(train_one, list(dict.fromkeys([*needed, *composite, *alone])))  # the longest chain first
    return {name: trained[name] for name in entries}
