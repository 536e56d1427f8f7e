"""A search for better settings, on the validation slice. It makes no version."""

from dataclasses import asdict
from typing import Any

import optuna
from prefect import flow

from tasteflow.config.schema import Config
from tasteflow.errors import InputError
from tasteflow.evaluation.tuning import distributions, snippet
from tasteflow.flows.models import usable_entries, validate
from tasteflow.flows.prepare import divide, read_ratings
from tasteflow.models.registry import Entry, rounded
from tasteflow.tasks.runtime.display import show_summary, summary_on_failure
from tasteflow.tasks.runtime.references import Fitted, Prepared
from tasteflow.tasks.runtime.stage import Run

_TRIALS_AT_ONCE = 3
"""A cluster runs them side by side. Threads take the same batches in turn, so that the search is the same."""


@flow(name="tune", persist_result=False)
@summary_on_failure("search")
def tune(config: Config, trials: int = 20) -> dict[str, Any]:
    """Search each model's settings with Optuna. The search is seeded, so a longer one reuses a shorter one's fits."""
    _searchable(config.entries(), trials)
    with Run.start(config) as run:
        prepared = divide(run, config, read_ratings(run, config))
        entries = usable_entries(config, prepared)
        wanted = _searchable(entries, trials)
        needed = {*wanted, *(part for name in wanted for part in entries[name].settings.parts)}
        best: dict[str, Fitted] = {}
        results = {}
        for name in sorted(sorted(needed), key=lambda name: len(entries[name].settings.parts)):
            best[name], measured = validate(run, config, prepared, name, entries[name], best)
            if name in wanted:
                results[name] = _search(run, config, prepared, name, best, measured.facts, trials)
    lines = [
        "{0}: {metric} went from {before:.4f} to {after:.4f}.".format(name, **each) for name, each in results.items()
    ]
    show_summary("Summary of a search for settings", [f"Source: {config.data.source}", *lines])
    return {"models": results, "snippet": snippet(results), "stages": run.stages}


def _searchable(entries: dict[str, Entry], trials: int) -> list[str]:
    wanted = [name for name, entry in entries.items() if entry.kind.search_space]  # a composite model's parts too
    if not wanted or trials < 1:
        raise InputError("Tuning needs at least one trial, and a model with settings to search, such as ease.")
    return wanted


def _search(
    run: Run,
    config: Config,
    prepared: Prepared,
    name: str,
    best: dict[str, Fitted],
    before: dict[str, Any],
    trials: int,
) -> dict[str, Any]:
    """Starts from the config's own settings, so the result is never worse. Updates `best`."""
    entry = best[name].entry
    metric, sign, space = entry.metric, 1 if entry.rates else -1, distributions(entry.kind)
    if before[metric] is None:
        raise InputError(f"The validation slice has too few ratings to tune {name} on.")
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=config.seed, n_startup_trials=6))
    value = before[metric]

    def attempt(trial: optuna.Trial) -> tuple[Fitted, float] | None:
        settings = {key: rounded(each, 3) if isinstance(each, float) else each for key, each in trial.params.items()}
        label = f"{name}:{trial.number + 1}"
        try:
            fitted, measured = validate(run, config, prepared, label, entry.changed(**settings), best)
        except InputError:  # these settings diverge
            return None
        return fitted, measured.facts[metric]

    for done in range(0, trials, _TRIALS_AT_ONCE):
        asked = [study.ask(space) for _ in range(min(_TRIALS_AT_ONCE, trials - done))]
        for trial, result in zip(asked, run.each(attempt, asked), strict=True):
            if result is None:
                study.tell(trial, state=optuna.trial.TrialState.FAIL)
                continue
            study.tell(trial, sign * result[1])
            if sign * result[1] < sign * value:
                best[name], value = result
    chosen = {key: each for key, each in asdict(best[name].entry.settings).items() if key in space and each is not None}
    return {"metric": metric, "before": before[metric], "after": value, "settings": config.model.get(name, {}) | chosen}
