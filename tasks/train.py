"""Fit: one model on one side of the split."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tasteflow.tasks.fingerprint import fingerprint
from tasteflow.tasks.fit.dispatch import fit_arrays, fit_module
from tasteflow.tasks.prepared import VALIDATION_USERS, Side
from tasteflow.tasks.stage import Run, Stage

from tasteflow.arrays import Arrays
from tasteflow.models.base import Model
from tasteflow.models.families import Entry
from tasteflow.store.artifacts import Artifact, Facts, save_arrays


@dataclass(frozen=True)
class Fitted:
    entry: Entry
    """With no setting left to adapt."""
    artifact: Artifact
    parts: Mapping[str, "Fitted"]
    scoring_code: str
    """Its fingerprint, so that a stage that scores with this model reruns when that code changes."""

    def open(self, n_items: int) -> Model[Any]:
        return self.entry.open(self.artifact.open().arrays(), n_items, _open_all(self.parts, n_items))


@dataclass(frozen=True)
class Trained:
    """What a version keeps of one model."""

    served: Fitted
    validation: Artifact
    holdout: Artifact


def train(
    run: Run, entry: Entry, side: Side, seed: int, earlier: Mapping[str, Fitted], validation: Side | None = None
) -> Fitted:
    """`earlier` holds this side's other fits. Settings left to adapt are chosen on `validation`."""
    parts = {name: earlier[name] for name in entry.settings.parts}
    seed, code = seed if entry.kind.seeded else 0, fingerprint(fit_module(entry))
    scoring_code = fingerprint(entry.kind.model.__module__)
    if not entry.settings.fits_target:
        side, validation = side.unweighted(), validation and validation.unweighted()
    if validation and entry.settings.unset:
        artifact = fit_adapting(run, entry, side, validation, seed, parts, code + scoring_code)
        entry = Entry.from_json(artifact.facts["entry"])
    else:
        artifact = fit(run, entry.for_fit(), side, seed, code)
    return Fitted(entry, artifact, parts, scoring_code)


@Stage
def fit(out: Path, entry: Entry, side: Side, seed: int, code: str) -> Facts:
    """`code` is the fingerprint of the family's fit, and is here for the key alone."""
    return _save(out, fit_arrays(entry, side.fit_data(seed)))


def _fit_adapting(
    out: Path, entry: Entry, side: Side, validation: Side, seed: int, parts: Mapping[str, Fitted], code: str
) -> Facts:
    from tasteflow.tasks.fit.adapt import adapt

    exam = side.exam(validation, _ADAPTING_LENGTH, VALIDATION_USERS)
    chosen, arrays = adapt(entry, side.fit_data(seed), exam, _open_all(parts, side.n_items))
    return _save(out, arrays) | {"entry": chosen.to_json()}


fit_adapting = Stage(_fit_adapting, name="fit")
_ADAPTING_LENGTH = 10
"""Fixed, so that asking for longer lists refits nothing."""


def _save(out: Path, arrays: Arrays) -> Facts:
    save_arrays(out, arrays)
    return {"training_error": arrays["training_error"].tolist()} if "training_error" in arrays else {}


def _open_all(fits: Mapping[str, Fitted], n_items: int) -> dict[str, Model[Any]]:
    return {name: fitted.open(n_items) for name, fitted in fits.items()}
