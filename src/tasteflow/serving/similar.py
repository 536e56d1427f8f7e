"""The items most like a given one."""

import numpy as np

from tasteflow.arrays import Arrays, Ints
from tasteflow.errors import InputError
from tasteflow.histories import Histories
from tasteflow.models.base import Model
from tasteflow.serving.lists import provenance, require_length
from tasteflow.serving.version import Version


def similar(version: Version, item: object, n: int, model: str | None) -> tuple[str, Arrays]:
    """Returns the model that answered, and its rows. With none named, item-adjusted does if it was trained."""
    require_length(n)
    dense, name = version.items.find(item), similarity_model(version, model)
    similarities = version.model(name).similar(dense)
    assert similarities is not None
    similarities[dense] = np.nan
    known = np.flatnonzero(np.isfinite(similarities))
    items = known[np.argsort(-similarities[known], kind="stable")[:n]]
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
    # Its similarities rest on co-raters. Those of factors are high between any two items that few have rated.
    best_first = dict.fromkeys([*version.manifest.raters, *version.manifest.rankers])
    for name in (
        [model]
        if model
        else sorted(best_first, key=lambda name: version.manifest.models[name].family != "item-adjusted")
    ):
        if version.manifest.models[name].kind.model.similar is not Model.similar:
            return name
    raise InputError(f"{model or 'This version'} has no similarities between items. item-adjusted has them.")


def _co_raters(histories: Histories, item: int, n_items: int) -> Ints:
    raters = np.searchsorted(histories.starts, np.flatnonzero(histories.items == item), side="right") - 1
    return histories.take(raters).item_counts(n_items)
