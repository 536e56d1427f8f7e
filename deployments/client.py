"""Setting up Prefect's client for a command, so that it stays quiet, claims its runs and fails in plain words."""

import json
import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING
from uuid import UUID

from tasteflow.deployments import claims
from tasteflow.deployments.home import is_ours
from tasteflow.deployments.watchdog import ServerLost, interrupted_if_server_lost
from tasteflow.errors import InputError

if TYPE_CHECKING:
    from httpx import Request, Response


@contextmanager
def prefect_settings(values: dict[str, str]) -> Iterator[None]:
    """For this context alone. The user's profile is left as it is."""
    from prefect import settings

    wanted = {getattr(settings, name): value for name, value in values.items()}
    # Changing any takes a tenth of a second.
    changed = {setting: value for setting, value in wanted.items() if (setting.value(), value) != (False, "false")}
    with settings.temporary_settings(changed) if changed else nullcontext():
        yield


@contextmanager
def supervised_client(home: Path, report_dead: bool) -> Iterator[None]:
    """Flows that run in the block share this client. It claims their runs, and gives up if the server goes."""
    from prefect.context import SyncClientContext

    claimed: list[UUID] = []
    with ExitStack() as held, interrupted_if_server_lost() as lost:

        def refuse_if_lost(request: "Request") -> None:
            if lost.is_set():
                raise ServerLost

        def claim_new_run(response: "Response") -> None:
            if response.is_success and response.url.path.endswith("/flow_runs/") and is_ours(home):
                claimed.append(UUID(json.loads(response.read())["id"]))
                held.enter_context(claims.claim(home, claimed[-1]))

        hooks = {"request": [refuse_if_lost], "response": [claim_new_run]}
        with SyncClientContext(httpx_settings={"event_hooks": hooks}) as context:
            if report_dead and is_ours(home):
                claims.report_dead(context.client, home, claims.abandoned(home))
            yield
        for run in claimed:
            claims.release(home, run)


@contextmanager
def plain_errors() -> Iterator[None]:
    from httpx import HTTPStatusError, TransportError

    try:
        yield
    except TransportError as error:
        raise ServerLost from error
    except HTTPStatusError as error:
        if error.response.status_code == 401:
            raise InputError(
                "The Prefect server refused the password. Set PREFECT_API_AUTH_STRING to it: "
                "for the server of `tasteflow up`, `tasteflow password` prints it."
            ) from None
        advice = " If tasteflow was upgraded while `up` ran, restart `up`." * (error.response.status_code == 409)
        raise ConnectionError(f"The Prefect server answered {error.response.status_code}.{advice}") from error


@contextmanager
def quiet_console() -> Iterator[None]:
    """Prefect's logs still reach its server. Errors reach the caller as exceptions."""
    from prefect.logging.configuration import ensure_logging_setup
    from prefect.logging.handlers import PrefectConsoleHandler

    ensure_logging_setup()
    loggers = [logging.getLogger(name) for name in (None, "prefect", "prefect.flow_runs", "prefect.task_runs")]
    levels = {
        handler: handler.level
        for logger in loggers
        for handler in logger.handlers
        if isinstance(handler, PrefectConsoleHandler)
    }
    for handler in levels:
        handler.setLevel(logging.CRITICAL)
    complaining, logging.raiseExceptions = logging.raiseExceptions, False  # about each log that cannot be sent
    try:
        yield
    finally:
        logging.raiseExceptions = complaining
        for handler, level in levels.items():
            handler.setLevel(level)
