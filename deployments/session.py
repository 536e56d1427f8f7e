"""Connects a flow run to a Prefect server: the user's own, that of `tasteflow up`, or one embedded for the run."""

import json
import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

from tasteflow.deployments.client import plain_errors, prefect_settings, quiet_console, supervised_client
from tasteflow.deployments.database import prune
from tasteflow.deployments.home import PASSWORD_VARIABLE, is_ours, make_private, require_ours, stored_password
from tasteflow.deployments.parameters import environment_file
from tasteflow.deployments.proxy import bypass_proxy, socks_proxies_hidden
from tasteflow.deployments.records import flush_events, wait_for_records
from tasteflow.deployments.server import start_server
from tasteflow.deployments.watchdog import ServerLost
from tasteflow.errors import InputError
from tasteflow.http.listening import is_loopback
from tasteflow.store.files import replacing
from tasteflow.store.versions import Store
from tasteflow.tasks.runtime import telemetry
from tasteflow.text import progress

Meanwhile = Callable[[Callable[[], bool]], None]
"""Work to do while an embedded server starts. It is given a way to ask whether that has."""

_URL, _AUTH = "PREFECT_API_URL", "PREFECT_API_AUTH_STRING"


@contextmanager
def prefect_session(store: Store, may_embed: bool = True, meanwhile: Meanwhile | None = None) -> Iterator[None]:
    home = store.prefect_home
    with ExitStack() as stack:
        for context in (socks_proxies_hidden(), quiet_console(), plain_errors()):
            stack.enter_context(context)
        address = None
        if not _connect_to_users_server(stack, store):
            with progress.step("starting Prefect"):
                if may_embed and not is_ours(home):  # another member of a group that shares the store
                    home = Path(stack.enter_context(TemporaryDirectory()))
                else:
                    address = _wait_for_turn(stack, store, may_embed)
                if address is None:
                    stack.enter_context(_embedded(home, meanwhile))
                else:
                    bypass_proxy(address[_URL])
                    stack.enter_context(prefect_settings(address))
                    stack.callback(flush_events)
        stack.enter_context(supervised_client(home, report_dead=address is None))  # `up` reports them itself
        yield


@contextmanager
def hosted_session(store: Store, host: str, port: int) -> Iterator[tuple[str, bool]]:
    """For `tasteflow up`. Yields the UI's address, and whether the server is one that this started.

    Other commands on this store use that server while it lasts.
    """
    with ExitStack() as stack:
        make_private(store.prefect_home)
        if not stack.enter_context(store.locked_here("up", wait=False)):
            raise InputError(f"`tasteflow up` is already running for {store.address}.")
        stack.callback(environment_file(store.prefect_home).unlink, missing_ok=True)
        for context in (socks_proxies_hidden(), plain_errors()):
            stack.enter_context(context)
        if _connect_to_users_server(stack, store):
            from prefect.settings import get_current_settings

            stack.callback(flush_events)
            yield str(get_current_settings().ui_url), False
            return
        stack.enter_context(store.locked_here("server"))
        _address_file(store).unlink(missing_ok=True)  # left by a server that was killed
        server = stack.enter_context(start_server(store.prefect_home, (host, port)))
        import tasteflow.deployments.supervisor  # noqa: F401  (loaded while the server starts)

        server.wait_until_ready()
        stack.enter_context(prefect_settings(server.settings))
        with replacing(_address_file(store)) as draft:
            draft.touch(0o600)  # it holds the password
            draft.write_text(json.dumps(server.settings))
        stack.callback(flush_events)
        stack.callback(_address_file(store).unlink, missing_ok=True)
        stack.enter_context(server.watched())
        yield server.api_url.removesuffix("/api"), True


def server_password(store: Store) -> str:
    """That of `up`'s server as it runs now, or else the one that it will start with."""
    if not store.root.is_dir():
        raise InputError(f"There is no store at {store.address}. Run this where `tasteflow up` runs, or give --store.")
    require_ours(store.prefect_home)
    return _address_of_up(store).get(_AUTH) or os.environ.get(PASSWORD_VARIABLE) or stored_password(store.prefect_home)


def _address_file(store: Store) -> Path:
    return store.prefect_home / "address.json"


def _address_of_up(store: Store) -> dict[str, str]:
    """The settings that reach `up`'s server, if it is running."""
    if is_ours(store.prefect_home) and _address_file(store).exists():
        with store.locked_here("server", wait=False) as no_server, suppress(FileNotFoundError):
            if not no_server:
                return dict(json.loads(_address_file(store).read_text()))
    return {}


def _connect_to_users_server(stack: ExitStack, store: Store) -> bool:
    from prefect.settings import get_current_settings

    stack.enter_context(prefect_settings(telemetry.PREFECT_SILENCE))
    url = get_current_settings().api.url
    if not url:
        return False
    address = _address_of_up(store)
    if url.rstrip("/").replace("//localhost:", "//127.0.0.1:") == address.get(_URL):
        bypass_proxy(address[_URL])
        stack.enter_context(prefect_settings(address))
    elif (host := urlsplit(url).hostname or "") == "0.0.0.0" or is_loopback(host):
        bypass_proxy(url)
    _require_reachable()
    stack.enter_context(_events_dropped_if_lost())
    return True


def _wait_for_turn(stack: ExitStack, store: Store, may_embed: bool) -> dict[str, str] | None:
    """The settings that reach `up`'s server; or None, with the lock held to start one.

    Two servers must not share a SQLite file, so embedded runs on one store take turns.
    """
    require_ours(store.prefect_home)
    while store.root.is_dir():
        with ExitStack() as attempt:
            if attempt.enter_context(store.locked_here("server", wait=False)):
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
def _embedded(home: Path, meanwhile: Meanwhile | None) -> Iterator[None]:
    with start_server(home) as server, prefect_settings(server.settings):
        try:
            prune(home)  # while the server starts
        except OSError as error:
            progress.note(str(error))
        from tasteflow.tasks.runtime.stage import TASKS_STARTED

        if meanwhile:
            meanwhile(server.has_started)
        server.wait_until_ready()
        earlier = set(TASKS_STARTED)
        try:
            yield
        finally:
            if flush_events() and server.process.poll() is None:
                wait_for_records({run: count for run, count in TASKS_STARTED.items() if run not in earlier})


@contextmanager
def _events_dropped_if_lost() -> Iterator[None]:
    """Otherwise they are left to Prefect: the program may have flows of its own under way on this server."""
    try:
        yield
    except ServerLost, KeyboardInterrupt:
        flush_events()
        raise


def _require_reachable() -> None:
    from prefect import get_client

    with get_client(sync_client=True) as client:
        if error := client.api_healthcheck():
            where = client.api_url.copy_with(userinfo=b"")
            raise InputError(
                f"Cannot reach the Prefect server at {where} ({type(error).__name__}). "
                "Start it, or unset PREFECT_API_URL to run on an embedded one."
            )
