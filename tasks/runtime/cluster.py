"""A Dask cluster: running stages and graphs on it, and noticing when it is lost.

The flow sends each stage to a worker, as references. That worker *drives* the stage: it does what cannot be divided,
and submits a graph for the rest. Data moves from the store to workers, or between them, and never by the scheduler.
"""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from threading import Condition, Lock
from typing import Any
from uuid import uuid4

from distributed import Client, KilledWorker, futures_of, get_client, get_worker, secede

from tasteflow.errors import InputError
from tasteflow.tasks.runtime.compute import TURN, Compute
from tasteflow.tasks.runtime.memory import sql_memory_on, stay_within_limit
from tasteflow.tasks.runtime.parcels import Parcel

_WAIT_SECONDS = 15
_POLL_SECONDS = 1
_COMEBACK_SECONDS = 120
"""How long a run goes on with no worker left: enough for one to be restarted."""
_MOST_LOSSES = 5
_STAGE = "stage"
_TLS_ADVICE = (
    " (A tls:// address needs certificates that the scheduler trusts, and a scheduler started on tls:// too. "
    "Check the files at distributed.comm.tls.ca-file, .client.cert and .client.key in Dask's config.)"
)
_RUN_AGAIN = "Run this again: finished stages are kept."
_DIED = f"Several Dask workers died on one task, perhaps out of memory. {_RUN_AGAIN}"

_one_stage = Lock()
"""On a worker. It may be given a second stage by another run, or because that stage's own worker died."""


class _DataLost(Exception):
    """What a driver had shared was only on a worker that died."""


class Cluster:
    """As the flow sees it, or a stage's driver."""

    def __init__(
        self,
        client: Client,
        has_ended: Callable[[], bool],
        driver: str | None = None,
        announce: Callable[[str], None] = print,
    ) -> None:
        self.client, self._has_ended, self._announce, self._known = client, has_ended, announce, set[str]()
        self.driver = driver
        """This worker's address, if this is a driver."""
        self._driving, self._turn, self._waiting = set[str](), Condition(), list[tuple[int, str]]()

    def require_not_ended(self) -> None:
        if self._has_ended():
            raise InterruptedError("The run has ended.")

    def drive[Result](self, work: Callable[[], Result], sql_memory: str | None) -> Result:
        with self._explaining(), self._free_worker() as worker:
            # If that worker dies, another starts the stage again.
            placed = {"workers": worker, "allow_other_workers": True, "priority": 2}
            future = self.client.submit(_drive, Parcel(work), sql_memory, key=f"{_STAGE}-{uuid4().hex}", **placed)
            result: Result = self.gather([future])[0]
            return result

    @contextmanager
    def _free_worker(self) -> Iterator[list[str] | None]:
        """A worker drives one stage at a time, so that it needs the memory of one."""
        with self._turn:
            self._waiting.append(ticket := (TURN.get(), uuid4().hex))
            try:
                while True:
                    self.require_not_ended()
                    if min(self._waiting) is ticket:
                        free = sorted(self._workers() - self._driving)[:1]
                        if free or not self._driving:
                            break
                    self._turn.wait(_POLL_SECONDS)
            finally:
                self._waiting.remove(ticket)
                self._turn.notify_all()
            self._driving.update(free)
        try:
            yield free or None
        finally:
            with self._turn:
                self._driving.difference_update(free)
                self._turn.notify_all()

    def _workers(self) -> set[str]:
        known, self._known = self._known, set(self.client.nthreads())
        for lost in sorted(known - self._known):
            self._announce(f"The Dask worker {lost} has gone. Others do its work again.")
        return self._known

    def idle_workers(self) -> dict[str, int]:
        """The threads of each worker that drives no other stage."""
        busy = {worker for worker, keys in self.client.processing().items() if any(map(_is_stage, keys))}
        return {each: count for each, count in self.client.nthreads().items() if each not in busy - {self.driver}}

    def share(self, value: Any) -> Any:
        """For tasks to take as a Parcel. A driver keeps it, and other workers get it from there.

        The flow's process may be unable to reach the workers, so what it shares goes by a task.
        """
        key = f"shared-{uuid4().hex}"
        if not self.driver:
            return self.client.submit(_keep, Parcel(value), key=key)
        return self.client.scatter({key: Parcel(value)})[key]

    def sharing[Result](self, work: Callable[[], Result]) -> Result:
        """`work` shares data and gathers results. Dask cannot make that data again, so then `work` is done again."""
        for _ in range(_MOST_LOSSES):
            try:
                with self._explaining():
                    return work()
            except _DataLost:
                continue
        raise ConnectionError(_DIED)

    def get(self, graph: Any, keys: Any, **_: Any) -> Any:
        return self.gather(self.client.get(graph, keys, sync=False))

    def gather(self, futures: Any) -> Any:
        """As `Client.gather`, which would go on waiting once the run has ended or every worker has gone."""
        staffed = time.monotonic()
        # Not distributed.wait: making this the current client changes Dask's config for the whole process.
        while pending := [future for future in futures_of(futures) if not future.done()]:
            self.require_not_ended()
            try:
                pending[-1].exception(timeout=_POLL_SECONDS)
            except TimeoutError:
                if self.driver or self.client.nthreads():
                    staffed = time.monotonic()
            if time.monotonic() - staffed > _COMEBACK_SECONDS and not self.client.nthreads():
                raise ConnectionError(f"The Dask cluster has lost every worker. {_RUN_AGAIN}")
        return self.client.gather(futures, direct=bool(self.driver))

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except KilledWorker:
            raise ConnectionError(_DIED) from None
        except Exception as error:
            if self.driver and isinstance(error, CancelledError) and self.client.status == "running":
                raise _DataLost from None
            if isinstance(error, CancelledError) or self.client.status != "running":
                raise ConnectionError(f"Lost the Dask scheduler. {_RUN_AGAIN}") from None
            raise


def _keep(parcel: Parcel[Any]) -> Parcel[Any]:
    return parcel


def _is_stage(key: object) -> bool:
    return str(key).startswith(f"{_STAGE}-")


def _drive[Result](work: Parcel[Callable[[], Result]], sql_memory: str | None) -> Result:
    worker = get_worker()
    key = worker.get_current_task()
    secede()  # it mostly waits for its graphs, which need the worker's threads

    def has_ended() -> bool:
        return getattr(worker.state.tasks.get(key), "state", "cancelled") == "cancelled"

    cluster = Cluster(get_client(), has_ended, worker.address)
    stay_within_limit(worker)
    with _one_stage:
        cluster.require_not_ended()
        return Compute(worker.state.nthreads, sql_memory_on(worker, sql_memory), cluster).here(work.open())


@contextmanager
def connect(address: str) -> Iterator[Client]:
    """A tls:// address takes its certificates from Dask's own config."""
    try:
        client = Client(address, timeout=_WAIT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        advice = _TLS_ADVICE if address.startswith("tls://") else ""
        raise InputError(f"Cannot reach the Dask scheduler at {address}: {error}{advice}") from None
    with client:
        try:
            client.wait_for_workers(1, _WAIT_SECONDS)
        except TimeoutError:
            raise InputError(f"The Dask scheduler at {address} has no workers.") from None
        yield client
