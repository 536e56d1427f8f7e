"""Prefect's runners, which start a process for each deployed run."""

import asyncio
import logging
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from pathlib import Path
from threading import Event

from prefect.context import AsyncClientContext
from prefect.deployments.runner import RunnerDeployment
from prefect.runner import Runner

from tasteflow.deployments.watchdog import server_answers
from tasteflow.tasks.runtime.prefect_internals import set_work_folder

_MOST_ON_DEMAND = 3


def make_runners(deployments: Mapping[str, RunnerDeployment], home: Path) -> list[Runner]:
    """Retrains take turns by having a runner with room for one.

    A concurrency limit on the deployment would do that too, but a killed run keeps its slot for ever.
    """
    # The runner says this every second for as long as a run waits its turn.
    logging.getLogger("prefect.runner").addFilter(lambda record: "at capacity" not in str(record.msg))
    # A schedule that is not paused keeps the runs that come due while `up` is down, so that they can be made up for.
    retraining, on_demand = (
        Runner(query_seconds=1, prefetch_seconds=1, limit=limit, pause_on_shutdown=False)
        for limit in (1, _MOST_ON_DEMAND)
    )
    for runner in (retraining, on_demand):
        set_work_folder(runner, home / "runners")
    for flow, deployment in deployments.items():
        (retraining if flow == "retrain" else on_demand).add_deployment(deployment)
    return [retraining, on_demand]


@contextmanager
def running(runners: Iterable[Runner]) -> Iterator[Future[None]]:
    """On a thread of their own. The future ends early if one of them fails. Leaving the block cancels their runs."""
    stopping = Event()

    with ThreadPoolExecutor(1) as thread:
        try:
            yield thread.submit(copy_context().run, lambda: asyncio.run(_run(runners, stopping)))
        finally:
            stopping.set()


async def _run(runners: Iterable[Runner], stopping: Event) -> None:
    # One client for all their parts. One that has yet to connect would not wait out an outage.
    async with AsyncClientContext():
        tasks = {runner: asyncio.create_task(runner.start()) for runner in runners}
        while not stopping.is_set() and not any(task.done() for task in tasks.values()):
            await asyncio.sleep(0.2)
        # An orderly stop reports each run as cancelled, and would wait minutes for a server that has gone.
        orderly = await asyncio.to_thread(server_answers)
        for runner, task in tasks.items():
            if orderly and runner.started:
                await runner.astop()
            else:
                task.cancel()
        for outcome in await asyncio.gather(*tasks.values(), return_exceptions=True):
            if orderly and isinstance(outcome, Exception):
                raise outcome
