"""Choosing the current version by hand."""

from typing import Any

from tasteflow.config import Config
from tasteflow.errors import InputError
from tasteflow.serving.publishing import reconcile
from tasteflow.serving.version import Version
from tasteflow.store.history import Action
from tasteflow.store.versions import Store


def promote(config: Config, version: str, reason: str = "") -> dict[str, Any]:
    """Whatever the gate said. It becomes the anchor too."""
    return _switch(config, "promote", version, reason or "Promoted by hand.")


def rollback(config: Config, reason: str = "") -> dict[str, Any]:
    """To the version before. No run makes the one rolled back current again."""
    return _switch(config, "rollback", None, reason or "Rolled back by hand.")


def _switch(config: Config, action: Action, version: str | None, reason: str) -> dict[str, Any]:
    store = Store(config.store)
    store.manifest(version)  # before locking, so that a wrong path is reported as one
    with store.locked():
        previous, wanted = store.current(), store.rollback_target() if version is None else version
        if not wanted:
            raise InputError(f"There is no version before {previous} to roll back to.")
        manifest = store.manifest(wanted)
        opened = Version(store, manifest)
        for name in manifest.models:
            opened.model(name)  # a damaged version must not become the current one
        store.record(action, manifest.version, reason)
    left = store.intact(previous)
    return {
        "version": manifest.version,
        "previous": previous,
        "published": reconcile(config),
        "publish_unset": config.publish.to is None and bool(left and left.config["publish"]["to"]),
    }
