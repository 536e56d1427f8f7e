"""Compare: put the models in order, by what was measured on the validation slice."""

from collections.abc import Mapping
from math import inf

from tasteflow.models.base import Rater
from tasteflow.models.families import Entry
from tasteflow.store.manifest import Metrics


def order_models(
    entries: Mapping[str, Entry], validation: Mapping[str, Metrics]
) -> tuple[list[str], list[str]]:
    """The raters by RMSE and the rankers by nDCG, best first. Textbook forms come last."""

    def ordered(names: list[str], metric: str, sign: int) -> list[str]:
        def badness(name: str) -> tuple[bool, float]:
            value = validation[name][metric]
            return entries[name].kind.textbook, inf if value is None else sign * value

        return sorted(names, key=badness)

    raters = [name for name, entry in entries.items() if issubclass(entry.kind.model, Rater)]
    return ordered(raters, "rmse", 1), ordered(list(entries), "ndcg", -1)
