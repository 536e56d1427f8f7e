"""`tasteflow serve` as a child of `up`. Whatever becomes of it, the schedule goes on."""

import os
import subprocess
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from tasteflow.config.schema import Config
from tasteflow.errors import InputError
from tasteflow.http.listening import listen

_RETRY_SECONDS = 5


@dataclass
class ApiServer:
    announce: Callable[[str], None]
    _process: subprocess.Popen[str] | None = None
    _trouble: str | None = None
    _ended: threading.Event = field(default_factory=threading.Event)

    def keep_running(self, config: Config, file: Path) -> None:
        """Starts it unless it is running. Each kind of trouble is announced once."""
        settings = config.serve
        if not settings.with_up or (self._process and not self._ended.is_set()):
            return
        try:
            listen(settings.host, settings.port, "Set `port` under [serve].").close()
        except InputError as error:
            if self._trouble != (trouble := f"The API waits for its port, and the schedule goes on. {error}"):
                self.announce(trouble)
            self._trouble = trouble
            return
        command = ["serve", "--store", config.store, "--parent", os.getpid(), *["--config", file] * file.is_file()]
        self._trouble, self._ended = None, threading.Event()
        self._process = subprocess.Popen(
            [sys.executable, "-m", "tasteflow", *map(str, command)],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,  # Ctrl-C reaches it through `close`, once
        )
        threading.Thread(target=self._relay, args=[self._process, self._ended], daemon=True).start()

    def close(self) -> None:
        if process := self._process:
            process.terminate()
            try:
                process.wait(35)
            except subprocess.TimeoutExpired:
                process.kill()

    def _relay(self, process: subprocess.Popen[str], ended: threading.Event) -> None:
        try:
            for line in process.stdout or ():
                self.announce(line.rstrip("\n"))
        finally:
            if process.wait():
                self.announce(f"The API stopped with status {process.returncode}, and will be started again.")
                ended.wait(_RETRY_SECONDS)
            ended.set()
