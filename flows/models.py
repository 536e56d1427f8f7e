"""The modelling half of a run: each model is adapted, measured and then refitted."""

from collections.abc import Mapping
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
    entries, side = usable_entries(config, prepared), prepared.side
    trials: dict[str, Fitted] = {}
    measured: dict[str, Fitted] = {}
    served: dict[str, Fitted] = {}
    trained = {}

    def train_one(name: str) -> None:
        trials[name], validation = validate(run, config, prepared, name, entries[name], trials)
        entry = trials[name].entry
        measured[name] = train(run.about(name), entry, side("train", entry), config.seed, measured)
        holdout = evaluate(run.about(name), measured[name], side("train"), side("holdout"), prepared.columns, config.n)
        served[name] = train(run.about(name, "served"), entry, side("served", entry), config.seed, served)
        trained[name] = Trained(served[name], validation, holdout)
        progress.advance(len(trained), len(entries))

    with progress.step("training the models"):
        for names in parts_first(entries):
            run.each(train_one, names)
    return {name: trained[name] for name in entries}
