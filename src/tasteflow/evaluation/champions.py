"""Champions: the models in order, by what was measured on the validation slice."""

from collections.abc import Mapping
from math import inf

from tasteflow.evaluation.significance import RATING_METRICS, difference
from tasteflow.models.registry import Entry
from tasteflow.store.artifacts import Artifact
from tasteflow.store.frames import read_frame


def order_models(
    entries: Mapping[str, Entry], validation: Mapping[str, Artifact], metric: str, holder: str | None
) -> list[str]:
    """Best first, with textbook forms last.

    The `holder` stays first unless it is significantly beaten, so that noise does not swap the model
    behind everyone's lists. With none, the first of `entries`, which are in order of preference, does.
    """
    names = [name for name, entry in entries.items() if entry.rates or metric not in RATING_METRICS]
    eligible = [name for name in names if not entries[name].kind.textbook] or names

    def badness(name: str) -> tuple[bool, float]:
        value = validation[name].facts[metric]
        return name not in eligible, inf if value is None else value if metric in RATING_METRICS else -value

    ordered = sorted(names, key=badness)
    if not ordered:
        return []
    holder = holder if holder in eligible else eligible[0]
    if ordered[0] != holder:
        ours, theirs = (read_frame(validation[name].path / "users") for name in (ordered[0], holder))
        change = difference(metric, ours, theirs)
        if not change or change.verdict != "better":
            return [holder, *(name for name in ordered if name != holder)]
    return ordered
