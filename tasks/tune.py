"""What `tune` searches, and the config snippet that it writes."""

import json
from collections.abc import Mapping
from typing import Any

from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution


def _log(low: float, high: float) -> FloatDistribution:
    return FloatDistribution(low, high, log=True)


# Each new factor count compiles a kernel and each new neighbour count refits, so those are few.
_NEIGHBOURS = {
    "neighbours": CategoricalDistribution([30, 100, 300, 600]),
    "shrinkage": CategoricalDistribution([5.0, 15.0, 50.0, 150.0]),
}
SPACES: dict[str, dict[str, BaseDistribution]] = {
    "bias": {"user_damping": _log(0.3, 100), "item_damping": _log(0.3, 100)},
    "item-cosine": {**_NEIGHBOURS, "damping": _log(0.5, 300)},
    "item-adjusted": {**_NEIGHBOURS, "damping": _log(0.02, 10)},
    "mf": {
        "factors": CategoricalDistribution([16, 32, 64]),
        "rate": _log(0.01, 0.12),
        "l2": _log(0.02, 0.3),
        "prior": _log(0.5, 40),
    },
    "ease": {
        "l2": _log(3, 30_000),
        "tail": _log(0.03, 3),
        "discount": _log(0.01, 0.5),
        "heavy_users": FloatDistribution(0, 1, step=0.25),
    },
    "hybrid": {"liking": _log(0.1, 3)},
}
"""By family. `popular` has no settings, and `bayes-mf` learns its own."""


def snippet(results: Mapping[str, Mapping[str, Any]]) -> str:
    """TOML, to paste into tasteflow.toml."""
    lines = []
    for name, result in results.items():
        change = f"{result['metric']} on the validation slice: {result['before']:.4f} before, {result['after']:.4f} now"
        lines += [f"# {change}", f"[model.{json.dumps(name)}]"]
        lines += [f"{key} = {json.dumps(value)}" for key, value in result["settings"].items()]
        lines.append("")
    return "\n".join(lines)
