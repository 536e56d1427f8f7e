"""Turn a table of ratings into recommendations, and keep them fresh."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tasteflow.errors import InputError, InputWarning

if TYPE_CHECKING:
    from tasteflow.api import compare, forget, promote, publish, rollback, train, tune
    from tasteflow.recommender import Recommender

__all__ = [
    "InputError",
    "InputWarning",
    "Recommender",
    "compare",
    "forget",
    "promote",
    "publish",
    "rollback",
    "train",
    "tune",
]

# Loaded on first use, so that each command pays only for the libraries that it needs.
_HOMES = dict.fromkeys(("compare", "forget", "promote", "publish", "rollback", "train", "tune"), "tasteflow.api") | {
    "Recommender": "tasteflow.recommender"
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'tasteflow' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
