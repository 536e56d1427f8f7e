"""The items most like a given one."""

import numpy as np

from tasteflow.config.options import ListOptions
from tasteflow.data.histories import Histories
from tasteflow.errors import InputError
from tasteflow.kernels.arrays import Arrays, Ints
from tasteflow.models.base import Model
from tasteflow.ranking.top_n import Lists
from tasteflow.serving.filters import Filters
from tasteflow.serving.lists import provenance
from tasteflow.serving.version import Version


def similar(version: Version, item: object, options: ListOptions) -> tuple[str, Arrays]:
    """Returns the model that answered, and its rows."""
    filters, dense = Filters.of(version, options), version.items.find(item)
    name = similarity_model(version, options.model)
    similarities, co_raters = (
        version.model(name).similar(dense),
        _co_raters(version.histories, dense, len(version.items)),
    )
    assert similarities is not None
    similarities[dense] = np.nan
    known = np.isfinite(similarities) & (co_raters >= least_co_raters(version, name))
    items = np.flatnonzero(known if filters.allowed is None else known & filters.allowed)
    items = items[np.argsort(-similarities[items], kind="stable")]
    # With no user to predict for, the ratings are those that a visitor would give.
    choice = version.choose_ranker() if filters.min_predicted is None else version.choose_rater()
    visitor, lists = Histories.of_visitor(len(version.manifest.columns)), Lists(items[None], similarities[None, items])
    items = items[filters.passing(version, choice, visitor, lists)[0]][: options.n]
    return name, {
        "item": version.items.array[items],
        "name": version.items.names[items],
        "similarity": similarities[items].astype(float),
        "co_raters": co_raters[items],
        **provenance(version, name, len(items)),
    }


def least_co_raters(version: Version, model: str) -> int:
    """It is lower in data so small that hardly any pair could have enough."""
    return min(version.model(model).least_co_raters, int(version.counts.max()) // 3)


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
