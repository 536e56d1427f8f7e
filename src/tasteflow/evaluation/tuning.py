"""What `tune` searches, and the config snippet that it writes."""

from collections.abc import Mapping
from typing import Any

import tomli_w
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution

from tasteflow.models.base import Family, Range


def distributions(family: Family) -> dict[str, BaseDistribution]:
    return {
        name: FloatDistribution(values.low, values.high, log=not values.step, step=values.step)
        if isinstance(values, Range)
        else CategoricalDistribution(values)
        for name, values in family.search_space.items()
    }


def snippet(results: Mapping[str, Mapping[str, Any]]) -> str:
    """TOML, to paste into tasteflow.toml."""
    comment = "# {metric} on the validation slice: {before:.4f} before, {after:.4f} now\n"
    return "\n".join(
        comment.format(**result) + tomli_w.dumps({"model": {name: result["settings"]}})
        for name, result in results.items()
    )
