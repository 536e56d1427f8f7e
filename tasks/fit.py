"""Fit: one model on one side of the split.

A family of the shape `fit` is small, and runs in this task alone. `pairs` and `factorise` spread the larger ones.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np

from tasteflow.data.training import TrainingSet
from tasteflow.errors import InputError
from tasteflow.evaluation.adapting import VALIDATION_USERS, adapt
from tasteflow.kernels.arrays import Arrays
from tasteflow.models.base import Executor, Model
from tasteflow.models.registry import Entry
from tasteflow.store.artifacts import Facts
from tasteflow.store.contents import save_arrays
from tasteflow.tasks.runtime.references import Fitted, Side, open_all
from tasteflow.tasks.runtime.stage import Run, Stage

_ADAPTING_LENGTH = 10
"""Fixed, so that asking for longer lists refits nothing."""


def train(
    run: Run, entry: Entry, side: Side, seed: int, earlier: Mapping[str, Fitted], validation: Side | None = None
) -> Fitted:
    """`earlier` holds this side's other fits. Settings left to adapt are chosen on `validation`."""
    parts, seed = {name: earlier[name] for name in entry.settings.parts}, seed if entry.kind.seeded else 0
    if not entry.settings.fits_target:
        side, validation = side.unweighted(), validation and validation.unweighted()
    if validation and entry.settings.unset:
        artifact = fit(run, entry, entry.code, side, seed, validation, parts)
        return Fitted(Entry.from_json(artifact.facts["entry"]), artifact, parts, entry.code)
    return Fitted(entry, fit(run, entry.for_fit(), entry.code, side, seed, None, {}), parts, entry.code)


@Stage
def fit(
    out: Path, entry: Entry, code: str, side: Side, seed: int, validation: Side | None, parts: Mapping[str, Fitted]
) -> Facts:
    """`code` is here for the key alone."""
    from tasteflow.tasks.runtime.graphs import map_on_threads

    data, facts = side.training_set(seed), {}
    if validation:
        eval_set = side.eval_sets(validation, _ADAPTING_LENGTH)(validation.users(VALIDATION_USERS))
        opened, refit = open_all(parts, side.n_items), partial(_refit, parts)
        entry, arrays = adapt(entry, data, eval_set, opened, refit, _trial_arrays, map_on_threads)
        facts["entry"] = entry.to_json()
    else:
        arrays = fit_arrays(entry, data)
    save_arrays(out, arrays)
    return facts | ({"training_error": arrays["training_error"].tolist()} if "training_error" in arrays else {})


def _trial_arrays(entry: Entry, data: TrainingSet) -> Arrays:
    return fit_arrays(replace(entry, settings=entry.settings.for_trial()), data)


def _refit(parts: Mapping[str, Fitted], data: TrainingSet) -> dict[str, Model[Any]]:
    return {
        name: part.entry.open(_trial_arrays(part.entry, data), data.n_items, _refit(part.parts, data))
        for name, part in parts.items()
    }


def fit_arrays(entry: Entry, data: TrainingSet) -> Arrays:
    from tasteflow.tasks.factorise import factorise
    from tasteflow.tasks.pairs import pairs
    from tasteflow.tasks.runtime.graphs import require_memory

    work = partial(resolve_name(entry.kind.fit), data.without_events() if entry.rates else data, entry.settings)
    if entry.kind.shape == "factorise":
        arrays = factorise(work, len(data.target))
    elif entry.kind.shape == "pairs":
        arrays = pairs(work)
    else:
        arrays = work(Executor(lambda function, blocks: list(map(function, blocks)), 1, require_memory))
    for name, array in arrays.items():
        if array.dtype.kind == "f" and not np.isfinite(array).all():
            raise InputError(f"Fitting {entry.family} gave {name} that are not finite. Check its settings.")
    return arrays
