"""Every private part of Prefect that is used. Check each before widening its bounds in pyproject.toml."""

from datetime import timedelta
from pathlib import Path
from typing import Any

SENDERS_LOGGER = "prefect._internal.concurrency"


def result_of(state: Any) -> Any:
    return state.result(_sync=True)  # otherwise it gives a coroutine under an event loop, such as a notebook's


def background_senders() -> list[Any]:
    """The asyncio tasks that send this process's events and logs."""
    from prefect.events.worker import EventsWorker

    return [sender._task for sender in list(EventsWorker._instances.values())]  # type: ignore[misc]


def set_work_folder(runner: Any, folder: Path) -> None:
    runner._tmp_dir = folder  # only its first user can write to Prefect's own, /tmp/runner_storage


def shorten_wait_for_earlier_events() -> None:
    """In the server. Automations wait 15 minutes for the event before one, which after a restart never comes."""
    from prefect.server.events.ordering import memory

    memory.PRECEDING_EVENT_LOOKBACK = timedelta(seconds=10)  # type: ignore[attr-defined]
