"""Turn a table of ratings into recommendations, and keep them fresh."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tasteflow.errors import InputError, InputWarning

if TYPE_CHECKING:
    from tasteflow.api import backtest, compare, forget, promote, publish, rollback, train, tune
    from tasteflow.recommender import Recommender

__all__ = [
    "InputError",
    "InputWarning",
    "Recommender",
    "backtest",
    "compare",
    "forget",
    "promote",
    "publish",
    "rollback",
    "train",
    "tune",
]


def __getattr__(name: str) -> Any:
    """Loaded on first use, so that each command pays only for the libraries that it needs."""
    if name not in __all__:
        raise AttributeError(f"module 'tasteflow' has no attribute {name!r}")
    return getattr(import_module("tasteflow.recommender" if name == "Recommender" else "tasteflow.api"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
