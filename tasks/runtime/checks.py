"""Whether a cluster can do a run's work and give our results. A run asks before it starts."""

import sys
from collections.abc import Iterable, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any
from uuid import uuid4

from distributed import Client

from tasteflow.errors import InputError
from tasteflow.kernels.fingerprint import fingerprint
from tasteflow.models.registry import Entry
from tasteflow.store.files import scratch_folder
from tasteflow.store.forgotten import last_forgetting
from tasteflow.store.versions import Store
from tasteflow.tasks.runtime.compute import DataSize, library_versions

_BASE_BYTES = 800e6
_BYTES_PER_USER, _BYTES_PER_ITEM, _BYTES_PER_RATING = 700, 3_000, 4
"""What a worker cannot page out while it drives the largest stage: see docs/scaling.md."""
_HELD_PER_RATING, _HELD_PER_VALUE = 40, 18
"""And for a fit that holds the ratings."""
_USABLE = 0.8
"""Beyond this share of its limit, a worker pauses."""


def check_cluster(client: Client, store: Store, entries: Iterable[Entry]) -> None:
    """In this order, as each step needs what the one before has checked."""
    _check_python(client)
    _check_installations(client, [entry.to_json() for entry in entries])
    check_memory(client, DataSize())
    _check_store(client, store)


def check_memory(client: Client, size: DataSize, holders: Sequence[str] = ()) -> None:
    """`holders` are the models whose fits hold the ratings."""
    least = _BASE_BYTES + size.users * _BYTES_PER_USER + size.items * _BYTES_PER_ITEM + size.ratings * _BYTES_PER_RATING
    needed = least + bool(holders) * size.ratings * (_HELD_PER_RATING + size.columns * _HELD_PER_VALUE)
    for worker, about in client.scheduler_info(n_workers=-1)["workers"].items():
        if 0 < (limit := about["memory_limit"] or 0) < needed / _USABLE:
            what = f"{size.ratings:,} ratings by {size.users:,} users need" if size.ratings else "any run needs"
            without = f" Without {' and '.join(holders)}, they need {least / _USABLE / 1e9:.1f} GB." * bool(holders)
            raise InputError(
                f"The Dask worker {worker} may use {limit / 1e9:.1f} GB, and {what} about "
                f"{needed / _USABLE / 1e9:.1f} GB.{without} "
                "Start fewer workers with more threads each, or raise their --memory-limit."
            )


def _check_python(client: Client) -> None:
    """Dask reports this itself. Any code that we sent could crash another version."""
    found: Any = client.get_versions()
    ours = "{}.{}".format(*sys.version_info)
    for name, about in _named(found["scheduler"], found["workers"]).items():
        if (theirs := ".".join(about["host"]["python"].split(".")[:2])) != ours:
            raise InputError(f"{name} runs Python {theirs}, and this process runs {ours}.")


def _check_installations(client: Client, entries: list[dict[str, Any]]) -> None:
    # Defined here so that it is sent whole, and can report on a process that lacks tasteflow.
    def describe(models: list[dict[str, Any]]) -> dict[str, str] | None:
        try:
            from tasteflow.tasks.runtime.checks import installation
        except ImportError:
            return None
        return installation(models)

    ours = installation(entries)
    # The scheduler loads our graphs, though it runs none of their tasks.
    for name, found in _named(client.run_on_scheduler(describe, []), client.run(describe, entries)).items():
        if found is None:
            raise InputError(f"{name} does not have this release of tasteflow installed.")
        for part, theirs in found.items():
            if theirs != ours.get(part):
                raise InputError(f"{name} has {part} {theirs}, and this process has {ours.get(part)}.")


def _named(scheduler: Any, workers: dict[str, Any]) -> dict[str, Any]:
    return {f"The Dask worker {name}": each for name, each in workers.items()} | {"The Dask scheduler": scheduler}


def installation(entries: list[dict[str, Any]]) -> dict[str, str]:
    """What a worker must have the same of, for its results to be ours."""
    code = {entry.family: entry.code if entry.usable else "none" for entry in map(Entry.from_json, entries)}
    code = {"tasteflow": fingerprint("tasteflow.flows.retrain")} | code
    return library_versions() | {f"{name}'s code": digest[:12] for name, digest in code.items()}


def _check_store(client: Client, store: Store) -> None:
    """Each worker writes a file, which we must then find. In a folder, it must be as much ours as our own."""
    with scratch_folder(store.scratch) as folder:
        folder.chmod(store.scratch.stat().st_mode)
        probes = f"scratch/{folder.name}"
        try:
            for worker, (name, trouble) in client.run(_probe, store.address, probes).items():
                if trouble or name not in (store.place.names(probes) or ()):
                    shared = store.place.is_shared_disk
                    advice = (
                        "Share it at that same path, under the same user." if shared else "Give it our AWS settings."
                    )
                    raise InputError(f"The Dask worker {worker} cannot write to {store.address}. {trouble or advice}")
                if store.place.is_shared_disk:
                    _require_same_owner(worker, folder / name, folder)
        finally:
            if not store.place.is_shared_disk:
                store.place.remove(probes)


def _require_same_owner(worker: str, theirs: Path, ours: Path) -> None:
    if theirs.stat().st_uid != ours.stat().st_uid:
        raise InputError(
            f"The Dask worker {worker} runs as the user with ID {theirs.stat().st_uid}, and this process as "
            f"{ours.stat().st_uid}, so neither could tidy up after the other. Run both as one user, or use S3."
        )


def _probe(address: str, folder: str) -> tuple[str, str | None]:
    """It also gets the worker ready: imports on several threads can collide, and a limit misses a later BLAS."""
    for module in ("numba", "scipy.linalg", "scipy.sparse", "dask.dataframe", "tasteflow.flows.retrain"):
        import_module(module)
    store, name = Store(address), uuid4().hex
    try:
        if not store.place.is_shared_disk:
            store.place.trim_copies(last_forgetting(store))
        store.place.write(f"{folder}/{name}", b"")
    except (OSError, InputError) as error:
        return name, None if store.place.is_shared_disk else str(error)
    return name, None
