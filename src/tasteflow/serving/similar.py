"""The items most like a given one."""

import numpy as np

from tasteflow.config.options import ListOptions
from tasteflow.data.histories import Histories
from tasteflow.errors import InputError
from tasteflow.kernels.arrays import Arrays, Ints
from tasteflow.models.base import Model
from tasteflow.serving.filters import allowed_items
from tasteflow.serving.lists import provenance
from tasteflow.serving.version import Version


def similar(version: Version, item: object, options: ListOptions) -> tuple[str, Arrays]:
    """Returns the model that answered, and its rows."""
    allowed = allowed_items(version, options)
    dense, name = version.items.find(item), similarity_model(version, options.model)
    similarities = version.model(name).similar(dense)
    assert similarities is not None
    similarities[dense] = np.nan
    known = np.flatnonzero(np.isfinite(similarities) & (True if allowed is None else allowed))
    items = known[np.argsort(-similarities[known], kind="stable")[: options.n]]
    return name, {
        "item": version.items.array[items],
        "name": version.items.names[items],
        "similarity": similarities[items].astype(float),
        "co_raters": _co_raters(version.histories, dense, len(version.items))[items],
        **provenance(version, name, len(items)),
    }


def similarity_model(version: Version, model: str | None) -> str:
    if model is not None:
        version.require_model(model)
    entries, ordered = version.manifest.models, [*version.manifest.raters, *version.manifest.rankers]
    usable = [model] if model else [name for name in ordered if entries[name].usable]
    for name in sorted(usable, key=lambda name: not entries[name].kind.answers_similar):
        if entries[name].kind.model.similar is not Model.similar:
            return name
    raise InputError(f"{model or 'This version'} has no similarities between items. Neighbour and factor models do.")


def _co_raters(histories: Histories, item: int, n_items: int) -> Ints:
    raters = np.searchsorted(histories.starts, np.flatnonzero(histories.items == item), side="right") - 1
    return histories.take(raters).item_counts(n_items)
