"""Ends a run whose server has gone. Left alone, Prefect retries each of its calls for a minute."""

import logging
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import copy_context
from itertools import chain, repeat

PATIENCE = 30
"""Seconds without an answer. A server that restarts is back sooner."""

_PROBE_EVERY = 2
_PROBE_TIMEOUT = 5


class ServerLost(ConnectionError):
    def __init__(self) -> None:
        super().__init__("Lost the Prefect server. Run this again: finished stages are kept.")


@contextmanager
def _probing() -> Iterator[Callable[[], bool]]:
    """Whether the server answers. One client serves every probe, as each holds a megabyte of certificates."""
    from prefect import get_client
    from prefect.settings import PREFECT_CLIENT_MAX_RETRIES, temporary_settings

    with (
        temporary_settings({PREFECT_CLIENT_MAX_RETRIES: 0}),
        get_client(sync_client=True, httpx_settings={"timeout": _PROBE_TIMEOUT}) as client,
    ):
        yield lambda: client.api_healthcheck() is None


def server_answers() -> bool:
    with _probing() as answers:
        return answers()


@contextmanager
def watching_server(on_lost: Callable[[int | None], None]) -> Iterator[None]:
    """Calls `on_lost`, on another thread, once the server has been silent for too long.

    After SIGTERM or Ctrl-C any silence is too long, because Prefect would wait to report the signal.
    `on_lost` is then given that signal.
    """
    signals, wakeup = socket.socketpair()
    signals.settimeout(_PROBE_EVERY)
    wakeup.setblocking(False)

    def watch() -> None:
        with _probing() as answers:
            keep_watch(answers)

    def keep_watch(answers: Callable[[], bool]) -> None:
        stop, silent_since = None, None
        while True:
            with suppress(TimeoutError):
                if not (received := signals.recv(64)):
                    return
                stop = next((number for number in received if number in (signal.SIGINT, signal.SIGTERM)), stop)
            asked = time.monotonic()
            silent_since = None if answers() else silent_since or asked
            if silent_since and (stop or time.monotonic() - silent_since >= PATIENCE):
                on_lost(stop)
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
    """Sets the event that it yields, stops the block as Ctrl-C would, and raises ServerLost."""
    lost, on_main_thread = threading.Event(), threading.current_thread() is threading.main_thread()
    thread, ended, pending = threading.get_ident(), threading.Event(), None

    def interrupt(stop: int | None) -> None:
        nonlocal pending
        pending = stop
        lost.set()
        # The block may end by itself first, or swallow an interruption.
        pauses = chain([3], repeat(15))
        while on_main_thread and not ended.wait(next(pauses)):
            signal.pthread_kill(thread, signal.SIGUSR2)

    def raise_again(dropped: sys.UnraisableHookArgs) -> None:
        """Python drops an interruption that lands in a finaliser. Prefect's for SIGTERM names its signal."""
        if isinstance(dropped.exc_value, Exception):
            usual_hook(dropped)
        else:
            threading.Thread(target=send_soon, args=[getattr(dropped.exc_value, "signal", signal.SIGUSR2)]).start()

    def send_soon(number: int) -> None:
        if not ended.wait(0.1):
            signal.pthread_kill(thread, number)

    usual_hook = sys.unraisablehook
    try:
        with ExitStack() as stack:
            if on_main_thread:  # SIGINT itself is ignored in a shell's background jobs
                stack.callback(signal.signal, signal.SIGUSR2, signal.signal(signal.SIGUSR2, signal.default_int_handler))
                stack.callback(setattr, sys, "unraisablehook", usual_hook)
                sys.unraisablehook = raise_again
            stack.enter_context(watching_server(interrupt))
            stack.callback(ended.set)
            yield lost
    except BaseException:
        if not lost.is_set():
            raise
        if pending:  # the interruption took the place of what this signal had begun
            signal.raise_signal(pending)
        raise ServerLost from None


def drop_network_tracebacks() -> None:
    """Each of Prefect's background connections logs one when the server goes. Its message is enough."""
    from httpx import TransportError
    from websockets import WebSocketException

    def shorten(record: logging.LogRecord) -> bool:
        of_a_run = record.name in ("prefect.flow_runs", "prefect.task_runs")  # perhaps about a source
        error = record.exc_info[1] if record.exc_info else None
        if not of_a_run and isinstance(error, TransportError | WebSocketException | ConnectionError):
            record.exc_info = None
        return True

    for handler in logging.getLogger().handlers:
        handler.addFilter(shorten)
    logging.raiseExceptions = False  # or each log that cannot be sent is reported too
