"""Connecting to a Dask cluster, and checking that its workers can do the work."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from distributed import Client
from threadpoolctl import threadpool_limits

from tasteflow.errors import InputError
from tasteflow.store.files import scratch_folder

_WAIT_SECONDS = 15
_TLS_ADVICE = (
    " (A tls:// address needs certificates: distributed.comm.tls.ca-file, .client.cert and .client.key "
    "in Dask's config.)"
)


@contextmanager
def connect(address: str, scratch: Path) -> Iterator[Client]:
    """A tls:// address takes its certificates from Dask's own config."""
    try:
        client = Client(address, timeout=_WAIT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        advice = _TLS_ADVICE if address.startswith("tls://") else ""
        raise InputError(f"Cannot reach the Dask scheduler at {address}: {error}{advice}") from None
    # Stages run side by side, so the limit that each sets and lifts must already hold around them all.
    with client, threadpool_limits(1):
        try:
            client.wait_for_workers(1, _WAIT_SECONDS)
        except TimeoutError:
            raise InputError(f"The Dask scheduler at {address} has no workers.") from None
        _check_workers(client, scratch)
        yield client


def _check_workers(client: Client, scratch: Path) -> None:
    # Defined here so that it is sent whole, and can report on a worker that lacks tasteflow.
    def describe(folder: str) -> dict[str, Any]:
        import os

        try:
            from tasteflow.tasks.fingerprint import installation
        except ImportError:
            return {"installation": None}
        return {"installation": installation(), "store": os.access(folder, os.R_OK | os.W_OK)}

    with scratch_folder(scratch) as folder:
        folder.chmod(scratch.stat().st_mode)
        ours, workers = describe(str(folder))["installation"], client.run(describe, str(folder))
    for worker, found in workers.items():
        if found["installation"] is None:
            raise InputError(f"The Dask worker {worker} does not have tasteflow installed.")
        for name, theirs in found["installation"].items():
            if theirs != ours.get(name):
                raise InputError(
                    f"The Dask worker {worker} has {name} {theirs}, and this process has {ours.get(name)}."
                )
        if not found["store"]:
            raise InputError(
                f"The Dask worker {worker} cannot write to the store. Share {scratch.parent} at that same path."
            )
