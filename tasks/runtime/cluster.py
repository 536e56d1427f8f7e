"""A Dask cluster: connecting, checking that its workers can do the work, and noticing when it is lost."""

import time
from collections.abc import Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from threading import Event
from typing import Any

from distributed import Client, KilledWorker, futures_of
from threadpoolctl import threadpool_limits

from tasteflow.errors import InputError
from tasteflow.kernels.fingerprint import fingerprint
from tasteflow.models.registry import Entry
from tasteflow.store.files import scratch_folder
from tasteflow.tasks.runtime.compute import library_versions

_WAIT_SECONDS = 15
_POLL_SECONDS = 1
_COMEBACK_SECONDS = 120
"""How long a run goes on with no worker left: enough for one to be restarted."""
_TLS_ADVICE = (
    " (A tls:// address needs certificates that the scheduler trusts, and a scheduler started on tls:// too. "
    "Check the files at distributed.comm.tls.ca-file, .client.cert and .client.key in Dask's config.)"
)
_RUN_AGAIN = "Run this again: finished stages are kept."


@contextmanager
def connect(address: str, scratch: Path, entries: Iterable[Entry] = ()) -> Iterator[Client]:
    """A tls:// address takes its certificates from Dask's own config."""
    try:
        client = Client(address, timeout=_WAIT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        advice = _TLS_ADVICE if address.startswith("tls://") else ""
        raise InputError(f"Cannot reach the Dask scheduler at {address}: {error}{advice}") from None
    _load_libraries()
    # Stages run side by side, so the limit that each sets and lifts must already hold around them all.
    with client, threadpool_limits(1):
        try:
            client.wait_for_workers(1, _WAIT_SECONDS)
        except TimeoutError:
            raise InputError(f"The Dask scheduler at {address} has no workers.") from None
        _check_workers(client, scratch, [entry.to_json() for entry in entries])
        yield client


def _load_libraries() -> None:
    """Before stages run side by side: imports on several threads can collide, and a limit misses a later BLAS."""
    for name in ("numba", "scipy.linalg", "scipy.sparse", "dask.dataframe", "pyarrow.parquet"):
        import_module(name)


def compute(client: Client, graph: Any, keys: Any, ended: Event) -> Any:
    """As `client.get`, which would go on waiting once the run has ended or every worker has gone."""
    try:
        futures, staffed = client.get(graph, keys, sync=False), time.monotonic()
        # Not distributed.wait: making this the current client changes Dask's config for the whole process.
        while pending := [future for future in futures_of(futures) if not future.done()]:
            if ended.is_set():
                raise InterruptedError("The run has ended.")
            try:
                pending[-1].exception(timeout=_POLL_SECONDS)
            except TimeoutError:
                if client.nthreads():
                    staffed = time.monotonic()
            if time.monotonic() - staffed > _COMEBACK_SECONDS and not client.nthreads():
                raise ConnectionError(f"The Dask cluster has lost every worker. {_RUN_AGAIN}")
        return client.gather(futures)
    except KilledWorker:
        raise ConnectionError(f"Several Dask workers died on one task, perhaps out of memory. {_RUN_AGAIN}") from None
    except Exception as error:
        if isinstance(error, CancelledError) or client.status != "running":
            raise ConnectionError(f"Lost the Dask scheduler. {_RUN_AGAIN}") from None
        raise


def installation(entries: list[dict[str, Any]]) -> dict[str, str]:
    """What a worker must have the same of, for its results to be ours."""
    code = {entry.family: entry.code if entry.usable else "none" for entry in map(Entry.from_json, entries)}
    code = {"tasteflow": fingerprint("tasteflow.flows.retrain")} | code
    return library_versions() | {f"{name}'s code": digest[:12] for name, digest in code.items()}


def _check_workers(client: Client, scratch: Path, entries: list[dict[str, Any]]) -> None:
    # Defined here so that it is sent whole, and can report on a worker that lacks tasteflow.
    def describe(folder: str) -> dict[str, Any]:
        import os

        try:
            from tasteflow.tasks.runtime.cluster import installation
        except ImportError:
            return {"installation": None}
        return {"installation": installation(entries), "store": os.access(folder, os.R_OK | os.W_OK)}

    with scratch_folder(scratch) as folder:
        folder.chmod(scratch.stat().st_mode)
        ours, workers = describe(str(folder))["installation"], client.run(describe, str(folder))
    for worker, found in workers.items():
        if found["installation"] is None:
            raise InputError(f"The Dask worker {worker} does not have this release of tasteflow installed.")
        for name, theirs in found["installation"].items():
            if theirs != ours.get(name):
                raise InputError(
                    f"The Dask worker {worker} has {name} {theirs}, and this process has {ours.get(name)}."
                )
        if not found["store"]:
            raise InputError(
                f"The Dask worker {worker} cannot write to the store. Share {scratch.parent} at that same path."
            )
