"""`tasteflow up`: the deployments, their schedule, and the process that runs them."""

import logging
import signal
import threading
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tasteflow.deployments.session import hosted_session

from tasteflow.config import Config
from tasteflow.errors import InputError
from tasteflow.store.versions import Store

if TYPE_CHECKING:
    from prefect.deployments.runner import RunnerDeployment

_MOST_RUNS = 4
_WATCH_SECONDS = 2


def deployments(config: Config) -> list["RunnerDeployment"]:
    from prefect.schedules import Cron
    from prefect.types.entrypoint import EntrypointType
    from tasteflow.flows.compare import compare
    from tasteflow.flows.recommend import recommend
    from tasteflow.flows.retrain import retrain
    from tasteflow.flows.rollback import rollback

    schedule, settings, store = (
        config.schedule,
        {"config": config.model_dump(mode="json")},
        {"store": str(config.store)},
    )
    try:
        schedules = [Cron(schedule.cron, timezone=schedule.timezone)] if schedule.cron else []
    except ValueError:
        raise InputError(f'{schedule.cron!r} is not a cron schedule. "0 3 * * *" is 03:00 each day.') from None
    shared: dict[str, Any] = {"name": schedule.name, "entrypoint_type": EntrypointType.MODULE_PATH}
    made: list[Any] = [
        retrain.to_deployment(parameters=settings, schedules=schedules, concurrency_limit=1, **shared),
        recommend.to_deployment(parameters=store, **shared),
        compare.to_deployment(parameters=store, **shared),
        rollback.to_deployment(parameters=settings, **shared),
    ]
    return made


def up(load: Callable[[], Config], file: Path, host: str, port: int, announce: Callable[[str], None]) -> None:
    """Runs until Ctrl-C or SIGTERM. `load` gives the settings, and is called again whenever `file` changes."""
    config = load()
    if config.schedule.cron:
        config.data.require_source()
    store = Store(config.store)
    store.create()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with hosted_session(store, host, port) as address:
        import asyncio

        from prefect.runner import Runner

        runner = Runner(query_seconds=1, prefetch_seconds=1, limit=_MOST_RUNS, pause_on_shutdown=True)
        for deployment in deployments(config):
            runner.add_deployment(deployment)
        schedule = config.schedule
        announce(f"Prefect UI: {address}")
        announce(f"Retraining on {schedule.cron} ({schedule.timezone})." if schedule.cron else "No schedule is set.")
        stopping = threading.Event()

        async def serve() -> None:
            running = asyncio.ensure_future(runner.start())
            await asyncio.sleep(0)  # the runner has now installed its own handler, which this replaces
            for number in (signal.SIGINT, signal.SIGTERM):
                asyncio.get_running_loop().add_signal_handler(number, lambda: asyncio.ensure_future(runner.astop()))
            watching = asyncio.ensure_future(asyncio.to_thread(_watch, load, config, file, stopping, announce))
            try:
                await running
            finally:
                stopping.set()
                await watching

        asyncio.run(serve())


def _watch(
    load: Callable[[], Config], config: Config, file: Path, stopping: threading.Event, announce: Callable[[str], None]
) -> None:
    """The deployments hold the settings as parameters, so an edit to the file must reach them."""
    seen = None
    while not stopping.wait(_WATCH_SECONDS):
        written = file.stat().st_mtime_ns if file.exists() else seen
        if written == seen:
            continue
        seen = written
        try:
            changed = load()
            if (changed.store, changed.schedule.name) != (config.store, config.schedule.name):
                raise InputError("A new store or deployment name needs a restart.")
            if changed != config:
                for deployment in deployments(changed):
                    deployment.apply()
                config = changed
                announce(f"Applied the changes to {file}.")
        except InputError as error:
            announce(f"The settings stay as they were. {error}")
        except Exception:  # the server may be busy or restarting; the schedule must go on
            logging.getLogger(__name__).exception("Could not apply the changes to %s; trying again.", file)
            seen = None
