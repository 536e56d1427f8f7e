"""From a model's entry to its fit."""

from importlib import import_module

import numpy as np
from tasteflow.tasks.fit.data import FitData

from tasteflow.arrays import Arrays
from tasteflow.errors import InputError
from tasteflow.models.families import Entry


def fit_module(entry: Entry) -> str:
    return "tasteflow.tasks.fit." + entry.kind.fit.partition(":")[0]


def fit_arrays(entry: Entry, data: FitData) -> Arrays:
    function = getattr(import_module(fit_module(entry)), entry.kind.fit.partition(":")[2])
    arrays: Arrays = function(data, entry.settings)
    for name, array in arrays.items():
        if array.dtype.kind == "f" and not np.isfinite(array).all():
            raise InputError(f"Fitting {entry.family} gave {name} that are not finite. Check its settings.")
    return arrays
