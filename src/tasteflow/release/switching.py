"""Choosing the current version by hand."""

from typing import Any

from tasteflow.config.schema import Config
from tasteflow.errors import InputError, TransientError
from tasteflow.release.publishing import Announce, reconcile, silently
from tasteflow.reports.pages import refresh_pages
from tasteflow.serving.version import Version
from tasteflow.store.history import Action
from tasteflow.store.versions import Store


def promote(config: Config, version: str, reason: str = "", announce: Announce = silently) -> dict[str, Any]:
    """Whatever the gate said. It becomes the anchor too."""
    return _switch(config, "promote", version, reason or "Promoted by hand.", announce)


def rollback(config: Config, reason: str = "", announce: Announce = silently) -> dict[str, Any]:
    """To the version before. Later runs are then held until a person promotes a version."""
    return _switch(config, "rollback", None, reason or "Rolled back by hand.", announce)


def _switch(config: Config, action: Action, version: str | None, reason: str, announce: Announce) -> dict[str, Any]:
    store = Store(config.store)
    store.manifest(version)  # before locking, so that a wrong path is reported as one
    with store.locked():
        previous, wanted = store.current(), store.rollback_target() if version is None else version
        if not wanted:
            raise InputError(f"There is no version before {previous} to roll back to.")
        manifest = store.manifest(wanted)
        manifest.require_families()
        opened = Version(store, manifest)
        opened.verify()  # a damaged version must not become the current one
        for name in manifest.models:
            opened.model(name)
        store.record(action, manifest.version, reason)
    refresh_pages(store)
    done = f"Version {manifest.version} is now current, but its lists are not published."
    return {"version": manifest.version, "previous": previous} | publish_after(config, done, previous, announce)


def publish_after(config: Config, done: str, earlier: str | None, announce: Announce = silently) -> dict[str, Any]:
    """Trouble here must not read as if nothing was `done`: a second rollback would go back another version.

    `publish_unset` says that these settings do not publish, though the `earlier` version's did.
    """
    try:
        published = reconcile(config, announce=lambda trouble: announce(f"{done} {trouble}"))
    except (InputError, OSError) as error:
        kind = next(kind for kind in (InputError, TransientError, OSError) if isinstance(error, kind))
        raise kind(f"{done} {error}\nOnce that is put right, `tasteflow publish` finishes the job.") from None
    left = Store(config.store).intact(earlier)
    did_publish = bool(left and any(map(left.config["publish"].get, ("to", "similar_to"))))
    return {"published": published, "publish_unset": not published and did_publish}
