"""Loading the config: tasteflow.toml, then TASTEFLOW_* variables, then flags."""

import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from tasteflow.config.inputs import INPUT_SETTINGS
from tasteflow.config.schema import Config, explain
from tasteflow.config.secrets import is_url
from tasteflow.errors import InputError
from tasteflow.paths import is_file
from tasteflow.store.versions import Store

CONFIG_FILE = Path("tasteflow.toml")
_ENVIRONMENT_PREFIX = "TASTEFLOW_"


def load_config(file: Path | str | None = None, overrides: Mapping[str, Any] | None = None) -> Config:
    """`overrides` has the shape of the file; a None in it leaves that setting as it is."""
    return _checked(merge(_written(file), overrides or {}))


def query_config(file: Path | str | None = None, store: Path | str | None = None, **overrides: Any) -> Config:
    """Less the models, so that a machine which only answers needs no package that they are trained with."""
    return _checked(merge(_written(file), {"store": store, **overrides}) | {"models": None, "model": {}})


def find_store(store: Path | str | None = None) -> Store:
    """The one that is named, or else the one that the settings name."""
    return Store(store or query_config().store)


def _written(file: Path | str | None) -> dict[str, Any]:
    return merge(_from_file(Path(file) if file else CONFIG_FILE if is_file(CONFIG_FILE) else None), _from_environment())


def _checked(values: dict[str, Any]) -> Config:
    try:
        return Config.model_validate(values)
    except ValidationError as error:
        raise explain(error) from None


def _from_file(path: Path | None) -> dict[str, Any]:
    if path is None:
        return {}
    try:
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read the config {path}: {getattr(error, 'strerror', error)}.") from None
    # A scheduler may start the run in any folder, so a path in the file is relative to the file.
    for *sections, key in [("store",), ("publish", "to"), ("publish", "similar_to"), *INPUT_SETTINGS]:
        section = values.get(sections[0]) if sections else values
        if isinstance(section, dict) and isinstance(section.get(key), str) and not is_url(section[key]):
            section[key] = path.parent / os.path.expanduser(section[key])  # noqa: PTH111  (pathlib raises for ~x)
    return values


def _from_environment() -> dict[str, Any]:
    """TASTEFLOW_SPLIT__HOLDOUT sets `holdout` in [split]."""
    values: dict[str, Any] = {}
    for variable, text in os.environ.items():
        if variable.startswith(_ENVIRONMENT_PREFIX) and text:
            nested: Any = text
            for key in reversed(variable.removeprefix(_ENVIRONMENT_PREFIX).lower().split("__")):
                nested = {key: nested}
            values = merge(values, nested)
    return values


def merge(base: Mapping[str, Any], top: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in top.items():
        # Weights are one setting: a later layer's replace an earlier one's whole.
        if isinstance(value, Mapping) and key != "weights" and isinstance(merged.get(key, {}), Mapping):
            merged[key] = merge(merged.get(key, {}), value)
        elif value is not None:
            merged[key] = value
    return merged
