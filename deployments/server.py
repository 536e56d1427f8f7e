"""A Prefect server whose database is in the store. Run as a module, this file is that server."""

import os
import secrets
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

LOOPBACK = "127.0.0.1"

_SETTINGS = {
    # Relative to the server's working folder, so that no character in the store's path can break the URL.
    "PREFECT_SERVER_DATABASE_CONNECTION_URL": "sqlite+aiosqlite:///prefect.db",
    "PREFECT_SERVER_CORS_ALLOWED_ORIGINS": "",
    "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
    "PREFECT_SERVER_UI_ENABLED": "false",
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_READ_BATCH_SIZE": "100",
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_BATCH_SIZE": "100",
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_FLUSH_INTERVAL": "0.1",
}


@dataclass(frozen=True)
class Server:
    process: subprocess.Popen[bytes]
    api_url: str
    auth: str
    log: Path

    def wait_until_ready(self) -> None:
        assert self.process.stdout
        if not self.process.stdout.readline():
            raise RuntimeError(f"The Prefect server did not start. Its log is {self.log}.")


@contextmanager
def start_server(home: Path) -> Iterator[Server]:
    """Returns at once, so that the caller can do its own imports while the server does."""
    home.mkdir(exist_ok=True)
    auth, log = f"tasteflow:{secrets.token_urlsafe(24)}", home / "server.log"
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PREFECT_API_")}
    environment.pop("PREFECT_PROFILE", None)
    environment |= _SETTINGS | {"PREFECT_HOME": str(home), "PREFECT_SERVER_API_AUTH_STRING": auth}
    with socket.create_server((LOOPBACK, 0)) as listener, log.open("wb") as errors:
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
        url = f"http://{LOOPBACK}:{listener.getsockname()[1]}/api"
    try:
        yield Server(process, url, auth, log)
    finally:
        try:
            process.communicate(timeout=20)
        except subprocess.TimeoutExpired:
            process.kill()
            process.communicate()


def _serve(listener: socket.socket) -> None:
    # Checking for migrations takes a second, and is needed only when Prefect's version changes.
    migrated = Path("migrated")
    up_to_date = Path("prefect.db").exists() and migrated.exists() and migrated.read_text() == version("prefect")
    os.environ["PREFECT_SERVER_DATABASE_MIGRATE_ON_START"] = str(not up_to_date)

    import uvicorn
    from prefect.server.api.server import create_app

    class Announcing(uvicorn.Server):
        async def startup(self, sockets: list[socket.socket] | None = None) -> None:
            await super().startup(sockets)
            if self.started:
                migrated.write_text(version("prefect"))
                print("ready", flush=True)

    app = create_app(ephemeral=True, final=True)
    server = Announcing(uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=3))

    def stop_with_parent() -> None:
        """Standard input closes when the parent is done with the server, or is killed."""
        sys.stdin.buffer.read()
        server.should_exit = True

    threading.Thread(target=stop_with_parent, daemon=True).start()
    server.run([listener])


if __name__ == "__main__":
    _serve(socket.socket(fileno=int(sys.argv[1])))
    os._exit(0)  # the database is closed, and tearing down the interpreter takes a second
