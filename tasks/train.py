"""Fit: one model on one side of the split."""

from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from tasteflow.tasks.fingerprint import fingerprint
from tasteflow.tasks.fit.data import FitData
from tasteflow.tasks.prepared import Side
from tasteflow.tasks.stage import Run, Stage

from tasteflow.arrays import Arrays
from tasteflow.errors import InputError
from tasteflow.models.base import Model
from tasteflow.models.families import Entry
from tasteflow.store.artifacts import Artifact, Facts, save_arrays


@dataclass(frozen=True)
class Fitted:
    entry: Entry
    artifact: Artifact
    scoring_code: str
    """Its fingerprint, so that a stage that scores with this model reruns when that code changes."""

    def open(self, n_items: int) -> Model[Any]:
        return self.entry.open(self.artifact.open().arrays(), n_items)


def train(run: Run, entry: Entry, side: Side, seed: int) -> Fitted:
    side = side if entry.settings.fits_target else side.unweighted()
    artifact = fit(run, entry, side, seed if entry.kind.seeded else 0, fingerprint(_fit_module(entry)))
    return Fitted(entry, artifact, fingerprint(entry.kind.model.__module__))


@Stage
def fit(out: Path, entry: Entry, side: Side, seed: int, code: str) -> Facts:
    """`code` is the fingerprint of the family's fit, and is here for the key alone."""
    arrays = fit_arrays(entry, fit_data(side, seed))
    save_arrays(out, arrays)
    return {"training_error": arrays["training_error"].tolist()} if "training_error" in arrays else {}


def fit_data(side: Side, seed: int) -> FitData:
    hashes = side.hashes.open().arrays()
    return FitData(
        side.histories(),
        side.target_ratings(),
        side.target.mix,
        side.scales[0],
        hashes["users"],
        hashes["items"],
        seed,
    )


def fit_arrays(entry: Entry, data: FitData) -> Arrays:
    function = getattr(import_module(_fit_module(entry)), entry.kind.fit.partition(":")[2])
    arrays: Arrays = function(data, entry.settings)
    for name, array in arrays.items():
        if array.dtype.kind == "f" and not np.isfinite(array).all():
            raise InputError(f"Fitting {entry.family} gave {name} that are not finite. Check its settings.")
    return arrays


def _fit_module(entry: Entry) -> str:
    return "tasteflow.tasks.fit." + entry.kind.fit.partition(":")[0]
