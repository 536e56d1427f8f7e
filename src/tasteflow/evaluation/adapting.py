"""Choosing the settings that were left unset, on the validation slice."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from tasteflow.data.times import latest
from tasteflow.data.training import TrainingSet
from tasteflow.evaluation.evaluator import EvaluationSet, Evaluator
from tasteflow.evaluation.metrics import HeldOut
from tasteflow.evaluation.significance import difference
from tasteflow.kernels.arrays import Arrays
from tasteflow.models.base import MapBlocks, Model, Outcome
from tasteflow.models.registry import Entry, rounded

VALIDATION_USERS = 5_000
"""Enough to choose by. More would only slow every run."""

_MOST_STEPS = 3
_EARLIER_PERIODS = 3
_LEAST_SHARE_BEFORE = 0.25
"""Of the ratings. A fit to fewer is too unlike the one that will be served to learn from."""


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
    refit_parts: Callable[[TrainingSet], Mapping[str, Model[Any]]],
    fit: Callable[[Entry, TrainingSet], Arrays],
    map_blocks: MapBlocks = map,
) -> tuple[Entry, Arrays]:
    """Climb each setting's ladder while that is significantly better, so that noise moves nothing."""

    def attempt(tried: Entry, last: _Attempt | None) -> _Attempt:
        arrays = last.arrays if last and last.entry.for_fit() == tried.for_fit() else fit(tried, data)
        if not entry.settings.ADAPTED:
            return _Attempt(tried, arrays, {})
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
                if not change or change.verdict != "better":
                    break
                best = challenger
            if best is not start:
                break

    def outcome(model: Model[Any], later: EvaluationSet) -> Outcome:
        liked, with_repeats = (later.held.ratings.where(each) for each in (later.held.relevant, later.held.liked))
        rows = np.flatnonzero(with_repeats.lengths)
        pairs = liked.take(rows).pairs, with_repeats.take(rows).pairs
        return Outcome(model, later.users.take(rows), *pairs, later.target, map_blocks)

    def past() -> Iterator[Outcome]:
        yield outcome(best.entry.open(best.arrays, data.n_items, parts), eval_set)
        returning = np.count_nonzero(eval_set.users.lengths)
        for before, held in _earlier_periods(data) if len(eval_set.users) < VALIDATION_USERS else ():
            later = EvaluationSet.of(before.histories, held, eval_set.fallback, eval_set.target, eval_set.scales, 0)
            later = later.sample(VALIDATION_USERS, data.user_hashes)
            yield outcome(best.entry.open(fit(best.entry, before), data.n_items, refit_parts(before)), later)
            if (returning := returning + np.count_nonzero(later.users.lengths)) >= VALIDATION_USERS:
                return

    chosen = best.entry.settings.calibrated(
        lambda tried: entry.kind.model(best.arrays, tried, data.n_items, parts), data, past()
    )
    return Entry(entry.family, chosen), best.arrays


def _earlier_periods(data: TrainingSet) -> Iterator[tuple[TrainingSet, HeldOut]]:
    """Latest first: the ratings before each period, and those in it."""
    if not data.period or not data.chronological:
        return
    for back in range(_EARLIER_PERIODS):
        end = latest(data.activity.known_times) - back * data.period
        before, within = data.during(-np.inf, end - data.period), data.during(end - data.period, end)
        if len(before.target) < _LEAST_SHARE_BEFORE * len(data.target):
            return
        if len(within.target):
            yield before, HeldOut.of(within.histories, within.target)
