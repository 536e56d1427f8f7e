"""A Prefect server whose database is in the store. Run as a module, this file is that server."""

import gc
import os
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from multiprocessing.connection import wait
from pathlib import Path

from tasteflow.deployments.busy import RetryWhenBusy
from tasteflow.deployments.home import PASSWORD_VARIABLE, make_private, new_password, saved_errors, stored_password
from tasteflow.deployments.proxy import bypass_proxy
from tasteflow.http.listening import LOOPBACK, address_of, listen
from tasteflow.http.origins import SameOriginOnly
from tasteflow.tasks.runtime.prefect_internals import shorten_wait_for_earlier_events

_SETTINGS = {
    # Relative to the server's working folder, so that no character in the store's path can break the URL.
    "PREFECT_SERVER_DATABASE_CONNECTION_URL": "sqlite+aiosqlite:///prefect.db",
    "PREFECT_SERVER_CORS_ALLOWED_ORIGINS": "",
    "PREFECT_SERVER_UI_API_URL": "/api",
    "PREFECT_SERVER_UI_STATIC_DIRECTORY": "ui",
    "PREFECT_SERVER_SERVICES_EVENT_PERSISTER_FLUSH_INTERVAL": "1",  # erasure waits for this
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_READ_BATCH_SIZE": "100",
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_BATCH_SIZE": "100",
    # Prefect rounds this down to whole seconds, and at 0 the server spins on a whole core.
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_FLUSH_INTERVAL": "1",
}


@dataclass(frozen=True)
class Server:
    process: subprocess.Popen[bytes]
    api_url: str
    auth: str
    log: Path

    @property
    def settings(self) -> dict[str, str]:
        """For a client."""
        return {
            "PREFECT_API_URL": self.api_url,
            "PREFECT_API_AUTH_STRING": self.auth,
            "PREFECT_LOCAL_STORAGE_PATH": str(saved_errors(self.log.parent)),
        }

    @contextmanager
    def watched(self) -> Iterator[None]:
        """If the server dies, stop this process with an error, so that a supervisor can start both again."""
        done = threading.Event()

        def watch() -> None:
            while not done.wait(1):
                if self.process.poll() is not None:
                    os.kill(os.getpid(), signal.SIGTERM)
                    return

        threading.Thread(target=watch, daemon=True).start()
        try:
            yield
        finally:
            done.set()
            if self.process.poll() is not None:
                raise OSError(f"The Prefect server stopped. Its log is {self.log}.")

    def has_started(self) -> bool:
        """Or has failed to."""
        assert self.process.stdout
        return bool(wait([self.process.stdout.fileno()], timeout=0))

    def wait_until_ready(self) -> None:
        assert self.process.stdout
        if not self.process.stdout.readline():
            raise RuntimeError(f"The Prefect server did not start. Its log is {self.log}.")


@contextmanager
def start_server(home: Path, ui_at: tuple[str, int] | None = None) -> Iterator[Server]:
    """Returns at once, so that the caller can do its own imports while the server does.

    With `ui_at`, it has a UI and a scheduler. Without, it serves one process, which alone knows its password.
    """
    make_private(home)
    auth = os.environ.get(PASSWORD_VARIABLE) or stored_password(home) if ui_at else new_password()
    host, port = ui_at or (LOOPBACK, 0)
    ignored = ("PREFECT_API_", "PREFECT_PROFILE")
    environment = {name: value for name, value in os.environ.items() if not name.startswith(ignored)}
    environment |= _SETTINGS | {"PREFECT_HOME": str(home), PASSWORD_VARIABLE: auth}
    # An automation's notifications are blocks.
    environment |= dict.fromkeys(
        ("PREFECT_SERVER_UI_ENABLED", "PREFECT_SERVER_REGISTER_BLOCKS_ON_START"), str(bool(ui_at))
    )
    listener = listen(host, port)
    log = home / "server.log"
    log.write_bytes(b"")
    with listener, log.open("ab") as errors:  # appending, so that it can be emptied while the server runs
        process = subprocess.Popen(
            [sys.executable, "-m", __name__, str(listener.fileno())],
            cwd=home,
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=errors,
            pass_fds=[listener.fileno()],
            start_new_session=True,  # Ctrl-C must leave it up, to record how the run ended
        )
        url = f"{address_of(host, listener.getsockname()[1])}/api"
    bypass_proxy(url)
    try:
        yield Server(process, url, auth, log)
    finally:
        try:
            process.communicate(timeout=5)
        except subprocess.TimeoutExpired:
            process.kill()
            process.communicate()


def _serve(listener: socket.socket) -> None:
    # Checking for migrations takes a second, and is needed only when Prefect's version changes.
    migrated = Path("migrated")
    up_to_date = Path("prefect.db").exists() and migrated.exists() and migrated.read_text() == version("prefect")
    os.environ["PREFECT_SERVER_DATABASE_MIGRATE_ON_START"] = str(not up_to_date)

    gc.disable()  # starting makes millions of objects that live on, and searching them takes a second
    import uvicorn
    from prefect.server.api.server import create_app

    class Announcing(uvicorn.Server):
        async def startup(self, sockets: list[socket.socket] | None = None) -> None:
            await super().startup(sockets)
            gc.freeze()
            gc.enable()
            if self.started:
                migrated.write_text(version("prefect"))
                print("ready", flush=True)

    shorten_wait_for_earlier_events()
    whole = os.environ["PREFECT_SERVER_UI_ENABLED"] == "True"
    app = SameOriginOnly(RetryWhenBusy(create_app(ephemeral=not whole, final=True)))
    server = Announcing(uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=3, interface="asgi3"))

    def stop_with_parent() -> None:
        """Standard input closes when the parent is done with the server, or is killed."""
        sys.stdin.buffer.read()
        server.should_exit = True

    threading.Thread(target=stop_with_parent, daemon=True).start()
    server.run([listener])


if __name__ == "__main__":
    _serve(socket.socket(fileno=int(sys.argv[1])))
    os._exit(0)  # the database is closed, and tearing down the interpreter takes a second
