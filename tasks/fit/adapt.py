"""Choosing the settings that were left unset, on the validation slice."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from tasteflow.tasks.cluster import map_blocks
from tasteflow.tasks.fit.data import FitData
from tasteflow.tasks.fit.dispatch import fit_arrays

from tasteflow.arrays import Arrays
from tasteflow.evaluation import Exam, Sitting, joined, measure
from tasteflow.models.base import Model
from tasteflow.models.families import Entry
from tasteflow.models.hybrid import HybridSettings
from tasteflow.preferences import shifts_by_aspect
from tasteflow.significance import difference

_MOST_STEPS = 3
_USERS_TO_SHIFT = 400
_WANTED_SHIFT = 0.16
"""The share of a list that doubling one aspect's weight should change. More costs accuracy quickly."""
_FIRST_STRENGTH, _MOST_STRENGTH = 15.0, 60.0


@dataclass(frozen=True)
class _Attempt:
    entry: Entry
    arrays: Arrays
    results: Arrays


def adapt(entry: Entry, data: FitData, exam: Exam, parts: Mapping[str, Model[Any]]) -> tuple[Entry, Arrays]:
    """Climb each setting's ladder while that is significantly better, so that noise moves nothing."""
    metric = "rmse" if entry.rates else "ndcg"

    def attempt(tried: Entry, last: _Attempt | None) -> _Attempt:
        arrays = last.arrays if last and last.entry.for_fit() == tried.for_fit() else fit_arrays(tried, data)
        sitting = Sitting.of(exam, tried.open(arrays, data.n_items, parts), lists=not entry.rates)
        return _Attempt(tried, arrays, joined(map_blocks(measure, sitting, exam.blocks())))

    best = attempt(entry.started(len(data.histories.items)), None)
    for name, ladder in entry.settings.ADAPTED.items():
        if getattr(entry.settings, name) is not None:
            continue
        start = best
        for factor in (1 / ladder.step, ladder.step):
            for _ in range(_MOST_STEPS):
                value = _rounded(getattr(best.entry.settings, name) * factor)
                challenger = attempt(best.entry.changed(**{name: value}), best)
                change = difference(metric, challenger.results, best.results)
                if not change or change.verdict != "better" or (factor < 1 and -change.loss < ladder.margin):
                    break
                best = challenger
            if best is not start:
                break
    if isinstance(best.entry.settings, HybridSettings) and best.entry.settings.strength is None:
        best = replace(best, entry=best.entry.changed(strength=_strength(best.entry, data, parts, exam.n)))
    return best.entry, best.arrays


def _strength(entry: Entry, data: FitData, parts: Mapping[str, Model[Any]], n: int) -> float:
    """No rating says what a user prefers, so this is set by how far a preference moves their list."""
    users = data.histories.take(np.sort(np.argsort(data.user_hashes)[:_USERS_TO_SHIFT]))
    strength = _FIRST_STRENGTH
    for _ in range(3 if len(data.mix) > 2 else 0):
        model = entry.changed(strength=strength).open({}, data.n_items, parts)
        shift = np.mean(shifts_by_aspect(model, users, data.item_counts, n))
        strength = min(strength * _WANTED_SHIFT / max(float(shift), 1e-3), _MOST_STRENGTH)
    return _rounded(strength)


def _rounded(value: float) -> float:
    return float(f"{value:.2g}")
