"""`tasteflow up` in a folder, and a web server that notes what reaches it."""

import json
import os
import re
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx
import psutil

ENDLESS = "\n[model.mf]\nepochs = 5000000\n"


def wait_for(find, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := find()):
        assert time.monotonic() < deadline
        time.sleep(0.3)
    return found


class Site:
    def __init__(self, folder, environment=None):
        self.folder, self.environment = Path(folder).absolute(), environment or {}
        self.config, self.store, self.log = (self.folder / name for name in ("tasteflow.toml", ".tasteflow", "up.log"))

    def spawn(self, *arguments, **streams):
        command = [sys.executable, "-m", "tasteflow", *map(str, arguments)]
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
        return subprocess.Popen(command, cwd=self.folder, env=os.environ | self.environment, text=True, **streams)

    def command(self, *arguments):
        process = self.spawn(*arguments)
        printed = process.communicate()
        return subprocess.CompletedProcess(arguments, process.returncode, *printed)

    def start(self, server=None):
        """On a server of its own, or on `server` as if that were the user's."""
        self.environment |= server.settings if server else {}
        with self.log.open("w") as log:
            self.process = self.spawn("up", "--port", 0, stdout=log, stderr=log)
        wait_for(lambda: "Prefect UI" in self.log.read_text() or self.process.poll() is not None)
        assert self.process.poll() is None, self.log.read_text()
        self.address = self.log.read_text().split("Prefect UI: ")[1].split()[0]
        self.password = server.auth if server else self.command("password").stdout.strip()
        self.api = httpx.Client(
            base_url=f"{self.address}/api", auth=tuple(self.password.split(":")), trust_env=False, timeout=60
        )

    def run_as_documented(self, *command, **variables):
        exported = {"PREFECT_API_URL": f"{self.address}/api", "PREFECT_API_AUTH_STRING": self.password}
        environment = os.environ | exported | {"no_proxy": "127.0.0.1"} | variables
        result = subprocess.run([sys.executable, *command], env=environment, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr

    def add_the_manuals_automation(self, address):
        manual = (Path(__file__).parents[2] / "docs/operating.md").read_text()
        self.run_as_documented("-c", re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1], ALERT_URL=address)

    def stop(self):
        self.process.terminate()
        return self.process.wait(60)

    def children(self, named=""):
        found = set(psutil.Process(self.process.pid).children(recursive=True))
        living = psutil.process_iter(["cmdline"])  # it passes over one that ends meanwhile
        return [child for child in living if child in found and named in " ".join(child.info["cmdline"] or ())]

    def ask(self, path, **body):
        return self.api.post(path, json=body).raise_for_status().json()

    def deployment(self, flow, name="tasteflow"):
        return self.api.get(f"deployments/name/{flow}/{name}").raise_for_status().json()

    def runs(self, *types, **filters):
        states = {"state": {"type": {"any_": types}}} if types else {}
        return self.ask("flow_runs/filter", flow_runs=states | filters, sort="EXPECTED_START_TIME_ASC")

    def state(self, run):
        return self.api.get(f"flow_runs/{run}").raise_for_status().json()["state"]

    def log_of(self, run):
        """The flow's own lines as its page shows them, once the run's process has sent its last."""
        wait_for(lambda: not self.children("prefect.engine"))
        lines = self.ask("logs/filter", logs={"flow_run_id": {"any_": [run]}}, sort="TIMESTAMP_ASC")
        return [line["message"] for line in lines if line["name"] == "prefect.flow_runs"]

    def wait_until_fitting(self, run):
        own = {"id": {"any_": [run]}}
        wait_for(lambda: self.ask("task_runs/filter", flow_runs=own, task_runs={"name": {"like_": "fit:mf"}}))

    def start_endless_retrain(self):
        (self.folder / "endless.toml").write_text(self.config.read_text() + ENDLESS)
        started = self.command(
            "trigger", "retrain", "--no-wait", "--json", "--config", "endless.toml", "--models", "mf"
        )
        assert started.returncode == 0, started.stderr
        run = json.loads(started.stdout)["flow_run"]
        self.wait_until_fitting(run)
        return run

    def schedule_every(self, seconds, name="tasteflow"):
        """The config allows nothing quicker than a minute, but the server does."""
        deployment = self.deployment("retrain", name)
        path = f"deployments/{deployment['id']}/schedules/{deployment['schedules'][0]['id']}"
        self.api.patch(path, json={"schedule": {"interval": seconds}, "max_scheduled_runs": 30}).raise_for_status()


@contextmanager
def listener(answer=b""):
    """Yields its address, and the requests so far: each one's first line and body."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def note(self):
            requests.append((self.requestline, self.rfile.read(int(self.headers.get("Content-Length", 0)))))
            self.send_response(200)
            self.send_header("Content-Length", str(len(answer)))
            self.end_headers()
            if self.command != "HEAD":
                self.wfile.write(answer)

        do_GET = do_HEAD = do_POST = do_CONNECT = note

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", requests
        server.shutdown()


def proxy_variables(address):
    names = ("http_proxy", "HTTP_PROXY", "Https_Proxy", "ws_proxy")
    socks = address.replace("http:", "socks5:")
    return dict.fromkeys(names, address) | {"ALL_PROXY": socks, "no_proxy": "", "NO_PROXY": "example.org"}
