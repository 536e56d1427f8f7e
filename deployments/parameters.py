"""How settings travel to a deployed run: as parameters, but for their secrets, which stay in the environment."""

import hashlib
import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tasteflow.config.inputs import DATA_INPUTS
from tasteflow.config.schema import Config
from tasteflow.deployments.home import is_ours
from tasteflow.errors import InputError
from tasteflow.store.files import write_json

FLOWS = ("retrain", "recommend", "compare", "rollback")
TAKE_CONFIG = ("retrain", "rollback")

_VARIABLE = re.compile(r"(?<=\$\{)\w+")
_ADDRESSES = [("data", key) for key in DATA_INPUTS] + [("publish", "to"), ("publish", "similar_to")]


def parameters_for(flow: str, config: Config) -> dict[str, Any]:
    return {"config": config.model_dump(mode="json")} if flow in TAKE_CONFIG else {"store": config.store}


def store_of(parameters: Mapping[str, Any]) -> str | None:
    config = parameters.get("config")
    return (config if isinstance(config, Mapping) else parameters).get("store")


def environment_file(home: Path) -> Path:
    """It lasts only as long as `up`, since a weak password could be guessed from its digest."""
    return home / "environment.json"


def record_environment(home: Path) -> None:
    """Digests of the variables that `up` hands to its runs, for `trigger` to compare its own with."""
    write_json(environment_file(home), {name: _digest(value) for name, value in os.environ.items()})


def with_runners_secrets(config: dict[str, Any], home: Path) -> dict[str, Any]:
    """`config`, with each ${NAME} in its addresses checked to mean to the runner what it means here."""
    record = environment_file(home)
    known = is_ours(home) and record.exists()
    held: dict[str, str] = json.loads(record.read_text()) if known else {}

    def runners_name(match: re.Match[str], setting: str) -> str:
        name = match[0]
        if name not in os.environ and (name in held or not known):
            return name  # it can only mean the runner's
        # A password that was changed while `up` ran has the same name with underscores added.
        for other, digest in held.items():
            if other.rstrip("_") == name.rstrip("_") and name in os.environ and digest == _digest(os.environ[name]):
                return other
        trouble = "holds differently" if name in held else "lacks" if known else "cannot be checked for from here"
        raise InputError(
            f"The address in {setting} has a secret that the runner {trouble}, and secrets are never sent to Prefect. "
            "Use `tasteflow train` with these settings, or write the secret as a ${VARIABLE} that only the runner sets."
        )

    checked = {name: dict(value) if isinstance(value, dict) else value for name, value in config.items()}
    for section, key in _ADDRESSES:
        if address := checked[section].get(key):
            setting = f"{section}.{key}"
            checked[section][key] = _VARIABLE.sub(lambda match: runners_name(match, setting), address)  # noqa: B023
    return checked


def _digest(value: str) -> str:
    return hashlib.sha256(os.fsencode(value)).hexdigest()
