"""Ends a run whose server has gone. Left alone, Prefect retries each of its calls for a minute."""

import signal
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import copy_context

PATIENCE = 30
"""Seconds without an answer. A server that restarts is back sooner."""

_PROBE_EVERY = 2
_PROBE_TIMEOUT = 8


class ServerLost(ConnectionError):
    def __init__(self) -> None:
        super().__init__("Lost the Prefect server. Run this again: finished stages are kept.")


def server_answers() -> bool:
    from prefect import get_client
    from prefect.settings import PREFECT_CLIENT_MAX_RETRIES, temporary_settings

    with (
        temporary_settings({PREFECT_CLIENT_MAX_RETRIES: 0}),
        get_client(sync_client=True, httpx_settings={"timeout": _PROBE_TIMEOUT}) as client,
    ):
        return client.api_healthcheck() is None


@contextmanager
def watching_server(on_lost: Callable[[], None]) -> Iterator[None]:
    """Calls `on_lost`, on another thread, once the server has been silent for too long.

    After SIGTERM or Ctrl-C any silence is too long, because Prefect would wait to report the signal.
    """
    signals, wakeup = socket.socketpair()
    signals.settimeout(_PROBE_EVERY)
    wakeup.setblocking(False)

    def watch() -> None:
        patience, silent_since = PATIENCE, None
        while True:
            with suppress(TimeoutError):
                if not (received := signals.recv(64)):
                    return
                if {signal.SIGINT, signal.SIGTERM} & set(received):
                    patience = 0
            asked = time.monotonic()
            silent_since = None if server_answers() else silent_since or asked
            if silent_since and time.monotonic() - silent_since >= patience:
                on_lost()
                return

    watcher = threading.Thread(target=copy_context().run, args=[watch], daemon=True)
    with signals, ExitStack() as stack:
        watcher.start()
        stack.callback(watcher.join)
        stack.callback(wakeup.close)
        # Prefect replaces the signal handlers during a run. This hears of a signal whoever handles it.
        if threading.current_thread() is threading.main_thread():
            stack.callback(signal.set_wakeup_fd, signal.set_wakeup_fd(wakeup.fileno()))
        yield


@contextmanager
def interrupted_if_server_lost() -> Iterator[threading.Event]:
    """Stops the block as Ctrl-C would, sets the event that it yields, and raises ServerLost."""
    lost, on_main_thread = threading.Event(), threading.current_thread() is threading.main_thread()
    thread = threading.get_ident()

    def interrupt() -> None:
        lost.set()
        if on_main_thread:
            signal.pthread_kill(thread, signal.SIGUSR2)

    try:
        with ExitStack() as stack:
            if on_main_thread:  # SIGINT itself is ignored in a shell's background jobs
                stack.callback(signal.signal, signal.SIGUSR2, signal.signal(signal.SIGUSR2, signal.default_int_handler))
            stack.enter_context(watching_server(interrupt))
            yield lost
    except BaseException:
        if lost.is_set():
            raise ServerLost from None
        raise
