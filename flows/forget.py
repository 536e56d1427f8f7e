"""Forgetting users. This is no Prefect flow, as Prefect would record their IDs."""

from collections.abc import Collection
from typing import Any

from tasteflow.errors import InputError
from tasteflow.models.registry import MissingFamily
from tasteflow.release.erase import erase, users_of
from tasteflow.reports.pages import refresh_pages
from tasteflow.store.contents import DamagedArtifact
from tasteflow.store.forgotten import Forgotten, last_forgetting, spellings
from tasteflow.store.retention import remove_unused
from tasteflow.store.versions import DamagedFile, Store
from tasteflow.text import mention_of, progress


def forget(store: Store, users: Collection[str]) -> dict[str, Any]:
    """Takes them out of every version, and keeps them out of later ones. If it is cut short, do it again."""
    asked, users = set(users), {each for user in users for each in spellings(user)}
    if (current := store.intact(store.current())) and set(users) >= set(users_of(store, current)):
        raise InputError(f"That would leave no user at all. Delete {store.address} instead.")
    for manifest in store.manifests():
        try:
            manifest.require_families()  # each says which of its arrays hold users
        except MissingFamily as error:
            raise InputError(
                f"Nobody was forgotten, as version {manifest.version} cannot be rewritten. {error}"
            ) from None
    with store.locked():
        Forgotten.read(store).adding(users).save(store)
    with progress.step("waiting for running flows"), store.locked("running"):
        found, damaged = _erase_versions(store, users)
        with store.locked():
            store.redact_reasons(mention_of(users))
            Forgotten.read(store).save(store)  # again, which tells open Recommenders to look afresh
        refresh_pages(store)
        remove_unused(store)
        with store.locked():
            Forgotten.read(store).save(store)  # and again, now that readers can tell which of their copies to remove
        store.place.trim_copies(last_forgetting(store))
    return {"unknown": sorted(user for user in asked if found.isdisjoint(spellings(user))), "removed_versions": damaged}


def lift(store: Store, users: Collection[str]) -> None:
    """The next run reads their rows from the source again."""
    with store.locked():
        forgotten = Forgotten.read(store)
        for user in sorted(set(users).difference(forgotten.among(users))):
            raise InputError(f"{user!r} is not among the forgotten users.")
        forgotten.without(users).save(store)


def _erase_versions(store: Store, users: Collection[str]) -> tuple[set[str], list[str]]:
    """Returns the users who were in any; and the versions that were removed, being damaged or theirs alone."""
    found, removed = set[str](), []
    for version in store.version_ids():
        with progress.step(f"erasing from {version}"):
            try:
                manifest = store.manifest(version)
                theirs = users_of(store, manifest)
                found.update(set(users).intersection(theirs))
                erased = None if set(users).issuperset(theirs) else erase(store, manifest, users)
            except DamagedArtifact, DamagedFile:
                if version == store.current():
                    raise InputError(
                        f"The current version, {version}, is damaged and cannot be rewritten. "
                        "Make another one current, and forget them again."
                    ) from None
                erased = None
        with store.locked():
            if erased:
                store.save(erased)
            else:
                store.remove(version)
                removed.append(version)
    return found, removed
