"""Choosing the settings that were left unset, on the validation slice."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from tasteflow.data.training import TrainingSet
from tasteflow.evaluation.evaluator import EvaluationSet, Evaluator, MapBlocks
from tasteflow.evaluation.significance import difference
from tasteflow.kernels.arrays import Arrays
from tasteflow.models.base import Model
from tasteflow.models.registry import Entry, rounded

_MOST_STEPS = 3


@dataclass(frozen=True)
class _Attempt:
    entry: Entry
    arrays: Arrays
    results: Arrays


def adapt(
    entry: Entry,
    data: TrainingSet,
    eval_set: EvaluationSet,
    parts: Mapping[str, Model[Any]],
    fit: Callable[[Entry, TrainingSet], Arrays],
    map_blocks: MapBlocks = map,
) -> tuple[Entry, Arrays]:
    """Climb each setting's ladder while that is significantly better, so that noise moves nothing."""

    def attempt(tried: Entry, last: _Attempt | None) -> _Attempt:
        arrays = last.arrays if last and last.entry.for_fit() == tried.for_fit() else fit(tried, data)
        evaluator = Evaluator(eval_set, tried.open(arrays, data.n_items, parts), lists=not entry.rates)
        return _Attempt(tried, arrays, evaluator.results(map_blocks))

    best = attempt(entry.started(len(data.histories.items)), None)
    for name, ladder in entry.settings.ADAPTED.items():
        if getattr(entry.settings, name) is not None:
            continue
        start = best
        for factor in (1 / ladder.step, ladder.step):
            for _ in range(_MOST_STEPS):
                value = rounded(getattr(best.entry.settings, name) * factor)
                challenger = attempt(best.entry.changed(**{name: value}), best)
                change = difference(entry.metric, challenger.results, best.results)
                if not change or change.verdict != "better" or (factor < 1 and -change.loss < ladder.margin):
                    break
                best = challenger
            if best is not start:
                break
    chosen = best.entry.settings.calibrated(
        lambda tried: entry.kind.model(best.arrays, tried, data.n_items, parts), data
    )
    return Entry(entry.family, chosen), best.arrays
