"""The processes that serve: one, or several that share a socket."""

import gc
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from socket import socket
from tempfile import TemporaryDirectory
from typing import Any

import uvicorn
from uvicorn.supervisors import Multiprocess

from tasteflow.config.loading import CONFIG_FILE, query_config
from tasteflow.config.schema import ServeConfig
from tasteflow.http.credentials import Credentials
from tasteflow.store.versions import Store
from tasteflow.text import printable

_DRAIN_SECONDS = 30


@dataclass(frozen=True)
class Worker:
    """Called in each process, to make its application."""

    store: Store
    file: Path | None
    settings: ServeConfig
    credentials: Credentials | None
    parent: int | None = None
    """The ID of a process that it must not outlive."""

    def __call__(self) -> Any:
        from threadpoolctl import threadpool_limits

        from tasteflow.http.app import create_app
        from tasteflow.http.following import POLL_SECONDS, Follower

        _stop_with(self.parent)
        follower = Follower(self.store, lambda: query_config(self.file), self.file or CONFIG_FILE, _log)
        app = create_app(follower, self.settings, self.credentials)
        gc.freeze()  # so that collecting after each change of version is quick
        follower.look()
        threadpool_limits(1)  # a query is too short to share, and idle BLAS threads spin
        _repeat(follower.look, POLL_SECONDS)
        return app


def run(worker: Worker, listener: socket) -> None:
    """Until Ctrl-C or SIGTERM, after which requests under way are finished."""
    with _metrics_folder(), suppress(KeyboardInterrupt):
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.default_int_handler)
        if worker.settings.workers > 1:
            _stop_with(worker.parent)
            config = uvicorn_config(replace(worker, parent=os.getpid()), worker.settings.workers)
            Multiprocess(config, [listener]).run()
        else:
            uvicorn.Server(uvicorn_config(worker)).run([listener])


def uvicorn_config(make_app: Callable[[], Any], workers: int = 1) -> uvicorn.Config:
    return uvicorn.Config(
        make_app,
        factory=True,
        workers=workers,
        interface="asgi3",
        http="h11",  # httptools would hold headers of any length
        h11_max_incomplete_event_size=64 << 10,
        ws="none",
        lifespan="off",
        access_log=False,  # an address may name a user, and `forget` cannot reach a log
        log_level="error",
        server_header=False,
        timeout_keep_alive=75,  # longer than most proxies', so that it is they who close a connection
        timeout_graceful_shutdown=_DRAIN_SECONDS,
        timeout_worker_healthcheck=60,
    )


@contextmanager
def _metrics_folder() -> Iterator[None]:
    """prometheus_client reads this variable as it is imported."""
    with TemporaryDirectory(prefix="tasteflow-metrics-") as folder:
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder
        yield


def _stop_with(parent: int | None) -> None:
    """Otherwise, once that was killed, this would keep the port from the next server."""

    def check() -> None:
        if os.getppid() != parent:
            os.kill(os.getpid(), signal.SIGTERM)

    if parent:
        _repeat(check, 1)


def _repeat(step: Callable[[], None], seconds: float) -> None:
    def loop() -> None:
        while True:
            time.sleep(seconds)
            try:
                step()
            except Exception as error:  # such as a network disk that is away for a moment
                _log(f"This will be tried again: {type(error).__name__}: {error}")
                time.sleep(5)

    threading.Thread(target=loop, daemon=True).start()


def _log(line: str) -> None:
    with suppress(OSError):  # whoever read it has gone
        print(printable(line), flush=True)
