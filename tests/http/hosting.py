"""`tasteflow serve` as a process, with a client that has its token."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import httpx

from tasteflow.http.credentials import Credentials
from tasteflow.store.versions import Store


class Served:
    def __init__(self, store, *flags, folder=".", env=None, python=()):
        self.store, self.log = (
            store if "://" in str(store) else Path(store).absolute(),
            Path(folder).absolute() / f"serve-{time.monotonic_ns()}.log",
        )
        command = [sys.executable, *python, "-m", "tasteflow", "serve", "--port", 0, "--json", "--store", self.store]
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [*map(str, [*command, *flags])], cwd=folder, env=os.environ | (env or {}), stdout=log, stderr=log
            )
        while not (said := [line for line in self.log.read_text().splitlines() if line.startswith('{"address"')]):
            assert self.process.poll() is None, self.log.read_text()
            time.sleep(0.05)
        self.address, self.link = json.loads(said[0]).values()
        self.credentials = Credentials.of(Store(store), (env or {}).get("TASTEFLOW_SERVE__TOKEN"))
        self.stranger = httpx.Client(base_url=self.address, trust_env=False, timeout=120)
        self.client = httpx.Client(base_url=self.address, trust_env=False, timeout=120, headers=self.authorization)
        self.health()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.client.close()
        self.stranger.close()
        self.process.terminate()
        self.process.wait(60)

    @property
    def authorization(self):
        return {"Authorization": f"Bearer {self.credentials.token}"}

    def new_link(self):
        return f"{self.address}/signin?code={self.credentials.new_code()}"

    def health(self):
        return self.stranger.get("/healthz").json()

    def get(self, path, **query):
        return self.client.get(f"/v1/{path}", params=query).raise_for_status().json()

    def post(self, path, **body):
        return self.client.post(f"/v1/{path}", json=body).raise_for_status().json()

    def listed(self, **body):
        return [row["item"] for row in self.post("recommend", **body)["items"]]
