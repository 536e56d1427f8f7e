"""The items most like a given one."""

import numpy as np

from tasteflow.arrays import Arrays, Ints
from tasteflow.errors import InputError
from tasteflow.histories import Histories
from tasteflow.serving.lists import provenance, require_length
from tasteflow.serving.version import Version


def similar(version: Version, item: object, n: int, model: str | None) -> tuple[str, Arrays]:
    """Returns the model that answered, and its rows. With none named, the best rater that can does."""
    require_length(n)
    dense, manifest = version.items.find(item), version.manifest
    if model is not None:
        version.require_model(model)
    for name in [model] if model else dict.fromkeys([*manifest.raters, *manifest.rankers]):
        if (similarities := version.model(name).similar(dense)) is not None:
            break
    else:
        raise InputError(f"{model or 'This version'} has no similarities between items. item-adjusted has them.")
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


def _co_raters(histories: Histories, item: int, n_items: int) -> Ints:
    raters = np.searchsorted(histories.starts, np.flatnonzero(histories.items == item), side="right") - 1
    return histories.take(raters).item_counts(n_items)
