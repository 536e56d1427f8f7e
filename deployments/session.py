"""Connects a flow run to a Prefect server: the user's own, that of `tasteflow up`, or one embedded for the run."""

import json
import logging
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path

from tasteflow.deployments.records import flush_events, wait_for_records
from tasteflow.deployments.server import start_server

from tasteflow import progress, telemetry
from tasteflow.errors import InputError
from tasteflow.store.files import replacing
from tasteflow.store.versions import Store


@contextmanager
def prefect_session(store: Store, may_embed: bool = True, meanwhile: Iterable[None] = ()) -> Iterator[None]:
    """`meanwhile` is work to take steps of while an embedded server starts."""
    with ExitStack() as stack:
        stack.enter_context(_quiet_console())
        stack.enter_context(_lost_server_named())
        if not _connect_to_users_server(stack):
            with progress.step("starting Prefect"):
                address = _wait_for_turn(stack, store, may_embed)
                if address is None:
                    stack.enter_context(_embedded(store, meanwhile))
                else:
                    stack.enter_context(_settings(address))
                    stack.callback(flush_events)
        yield


@contextmanager
def hosted_session(store: Store, host: str, port: int) -> Iterator[str]:
    """For `tasteflow up`. Yields the UI's address. Other commands on this store use the server while it lasts."""
    from prefect.settings import get_current_settings

    with ExitStack() as stack:
        if not stack.enter_context(store.locked("up", wait=False)):
            raise InputError(f"`tasteflow up` is already running for {store.root}.")
        if _connect_to_users_server(stack):
            yield str(get_current_settings().ui_url)
            return
        stack.enter_context(store.locked("server"))
        server = stack.enter_context(start_server(store.prefect_home, (host, port)))
        import tasteflow.flows.retrain  # noqa: F401  (loaded while the server starts)

        server.wait_until_ready()
        stack.enter_context(_settings(server.settings))
        with replacing(_address_file(store)) as draft:
            draft.touch(0o600)  # it may hold the password
            draft.write_text(json.dumps(server.settings))
        stack.callback(flush_events)
        stack.callback(_address_file(store).unlink, missing_ok=True)
        stack.enter_context(server.watched())
        yield server.api_url.removesuffix("/api")


def _address_file(store: Store) -> Path:
    return store.prefect_home / "address.json"


def _connect_to_users_server(stack: ExitStack) -> bool:
    from prefect.settings import get_current_settings

    stack.enter_context(_settings(telemetry.PREFECT_SILENCE))
    if get_current_settings().api.url:
        _require_reachable()
    return bool(get_current_settings().api.url)


def _wait_for_turn(stack: ExitStack, store: Store, may_embed: bool) -> dict[str, str] | None:
    """The settings that reach `up`'s server; or None, with the lock held to start one.

    Two servers must not share a SQLite file, so embedded runs on one store take turns.
    """
    while store.root.is_dir():
        with ExitStack() as attempt:
            if attempt.enter_context(store.locked("server", wait=False)):
                _address_file(store).unlink(missing_ok=True)  # left by a server that was killed
                if not may_embed:
                    break
                stack.enter_context(attempt.pop_all())
                return None
        with suppress(FileNotFoundError):
            return dict(json.loads(_address_file(store).read_text()))
        time.sleep(0.2)
    raise InputError("No Prefect server is running. Start `tasteflow up`, or set PREFECT_API_URL.")


@contextmanager
def _embedded(store: Store, meanwhile: Iterable[None]) -> Iterator[None]:
    with start_server(store.prefect_home) as server, _settings(server.settings):
        from tasteflow.tasks.stage import TASKS_STARTED

        server.wait_until_ready(meanwhile)
        earlier = set(TASKS_STARTED)
        try:
            yield
        finally:
            wait_for_records({run: count for run, count in TASKS_STARTED.items() if run not in earlier})


@contextmanager
def _settings(values: dict[str, str]) -> Iterator[None]:
    """For this context alone. The user's profile is left as it is."""
    from prefect import settings

    wanted = {getattr(settings, name): value for name, value in values.items()}
    # Changing any takes a tenth of a second.
    changed = {setting: value for setting, value in wanted.items() if (setting.value(), value) != (False, "false")}
    with settings.temporary_settings(changed) if changed else nullcontext():
        yield


def _require_reachable() -> None:
    from prefect import get_client

    with get_client(sync_client=True) as client:
        if error := client.api_healthcheck():
            where = client.api_url.copy_with(userinfo=b"")
            raise InputError(
                f"Cannot reach the Prefect server at {where} ({type(error).__name__}). "
                "Start it, or unset PREFECT_API_URL to run on an embedded one."
            )


@contextmanager
def _lost_server_named() -> Iterator[None]:
    from httpx import TransportError

    try:
        yield
    except TransportError as error:
        raise ConnectionError(
            f"Lost the Prefect server ({type(error).__name__}). Run this again: finished stages are kept."
        ) from error


@contextmanager
def _quiet_console() -> Iterator[None]:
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
    try:
        yield
    finally:
        for handler, level in levels.items():
            handler.setLevel(level)
