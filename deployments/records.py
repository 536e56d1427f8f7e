"""Getting a run's events and logs to its server. Prefect sends them in the background, for the whole process."""

import logging
import time
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any
from uuid import UUID

from tasteflow.deployments.watchdog import server_answers
from tasteflow.tasks.runtime.prefect_internals import SENDERS_LOGGER, background_senders
from tasteflow.text import progress

_TIMEOUT = 30


def flush_events() -> bool:
    """Send what this process still holds for the server, and close its connections. Returns whether all was sent.

    Left open, they would carry all later events too, whichever server their run is on.
    """
    from prefect.events.worker import EventsWorker

    senders = background_senders()
    deadline = time.monotonic() + _TIMEOUT
    with ThreadPoolExecutor(1) as thread:  # under an event loop, such as a notebook's, this would not wait
        draining: Any = thread.submit(EventsWorker.drain_all, timeout=1).result()
    while wait(draining.not_done, 0).not_done:
        if time.monotonic() > deadline or not server_answers():
            _abandon(senders, draining.not_done)
            return False
        wait(draining.not_done, 1)
    return True


def _abandon(senders: list[Any], draining: Any) -> None:
    """Prefect would try each event for up to a minute, and keep the process from ending for hours."""
    complaints = logging.getLogger(SENDERS_LOGGER)
    level = complaints.level
    complaints.setLevel(logging.CRITICAL)
    for _ in range(25):  # a cancelled sender makes one more try as it closes
        for sender in filter(None, senders):
            sender.get_loop().call_soon_threadsafe(sender.cancel)
        if not wait(draining, 0.2).not_done:
            break
    complaints.setLevel(level)


def wait_for_records(tasks_by_run: dict[str, int]) -> None:
    """Task runs reach the database as events, some time after they end. A server stopped early loses them."""
    from prefect import get_client

    deadline = time.monotonic() + _TIMEOUT
    with get_client(sync_client=True) as client:
        for run, count in tasks_by_run.items():
            finished: dict[str, Any] = {
                "flow_runs": {"id": {"any_": [str(UUID(run))]}},
                "task_runs": {"state": {"type": {"any_": ["COMPLETED", "FAILED", "CRASHED", "CANCELLED"]}}},
            }
            while client.request("POST", "/task_runs/count", json=finished).json() < count:
                if time.monotonic() > deadline:
                    progress.note("Prefect has not recorded every task of this run. The store is not affected.")
                    return
                time.sleep(0.05)
