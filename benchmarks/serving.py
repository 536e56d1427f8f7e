"""`tasteflow serve` under load: its cost over the Python call, and a long run across promotions. It needs wrk."""

import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir, contextmanager
from http.client import HTTPConnection
from itertools import count
from pathlib import Path
from urllib.parse import urlencode, urlsplit

import numpy as np
import pandas as pd
import psutil
import uvicorn
from fastapi import FastAPI
from threadpoolctl import threadpool_limits

import tasteflow
from benchmarks.calls import command
from benchmarks.common import machine, print_markdown
from benchmarks.inputs import source
from tasteflow.http.listening import LOOPBACK, listen
from tasteflow.http.server import uvicorn_config
from tasteflow.serving.version import Version
from tasteflow.store.versions import Store

_ROUNDS, _SECONDS, _CONNECTIONS = 5, 6, 8
_REQUESTS, _PROMOTIONS = 100_000, 20
_WRK_SCRIPT = """
local paths, at = {}, 0
for line in io.lines("paths.txt") do paths[#paths + 1] = line end
request = function() at = at % #paths + 1; return wrk.format("GET", paths[at]) end
done = function(summary, latency)
  local e = summary.errors
  print(string.format("RESULT %f %f %f %d", summary.duration / summary.requests, latency:percentile(50),
    latency:percentile(99), e.status + e.read + e.write + e.connect + e.timeout))
end
"""


@contextmanager
def running(*arguments):
    """Yields the process, and the address on its first line."""
    found = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])}
    with subprocess.Popen([sys.executable, "-m", *arguments], stdout=subprocess.PIPE, text=True, env=found) as process:
        try:
            address = re.search(r"http://[\d.:]+", process.stdout.readline())[0]
            ask(HTTPConnection(urlsplit(address).netloc), "/healthz", "")
            yield process, address
        finally:
            process.terminate()


def ask(connection: HTTPConnection, path: str, token: str) -> tuple[int, dict]:
    connection.request("GET", path, headers={"Authorization": f"Bearer {token}"})
    response = connection.getresponse()
    return response.status, json.loads(response.read())


def serve_nothing() -> None:
    """An empty FastAPI endpoint, on the same server settings."""
    app = FastAPI()

    @app.get("/v1/recommend")
    async def empty():
        return {}

    listener = listen(LOOPBACK, 0)
    print(f"http://{LOOPBACK}:{listener.getsockname()[1]}", flush=True)
    uvicorn.Server(uvicorn_config(lambda: app)).run([listener])


def random_queries(size: int) -> list[dict[str, str]]:
    version, random = Version.open(Store(".tasteflow")), np.random.default_rng(0)
    weights = random.uniform(0, 4, (size, len(version.manifest.aspects)))
    return [
        {"user": user, "weights": ",".join(map("{}={:.2f}".format, version.manifest.aspects, own, strict=True))}
        for user, own in zip(random.choice(version.users.array, size), weights, strict=True)
    ]


def wrk(address: str, token: str) -> list[float]:
    """In milliseconds: the time for each request, the median latency and p99."""
    flags = ["-t1", f"-c{_CONNECTIONS}", f"-d{_SECONDS}s", "-s", "load.lua", "-H", f"Authorization: Bearer {token}"]
    printed = subprocess.run(["wrk", *flags, address], capture_output=True, text=True, check=True).stdout
    *microseconds, errors = map(float, printed.partition("RESULT")[2].split())
    assert not errors, printed
    return [each / 1e3 for each in microseconds]


def overhead() -> None:
    queries, recommender, token = random_queries(20_000), tasteflow.Recommender.open(), command("token").strip()
    Path("paths.txt").write_text("".join(f"/v1/recommend?{urlencode(query)}\n" for query in queries))
    Path("load.lua").write_text(_WRK_SCRIPT)

    def in_python() -> float:
        started, done = time.perf_counter(), 0
        while time.perf_counter() - started < _SECONDS:
            recommender.recommend(**queries[done % len(queries)])
            done += 1
        return 1e3 * (time.perf_counter() - started) / done

    with (
        running("tasteflow", "serve", "--port", "0") as (_, served),
        running("benchmarks.serving", "empty") as (_, empty),
        threadpool_limits(1),
    ):
        recommender.recommend(**queries[0])
        rounds = [(in_python(), wrk(empty, token)[0], *wrk(served, token)) for _ in range(_ROUNDS)]
    call, nothing, request, median, p99 = np.transpose(rounds)
    figures = {
        "`Recommender.recommend`, ms": call,
        "An empty FastAPI endpoint, ms": nothing,
        "`GET /v1/recommend`, ms": request,
        "That, over the first two together": request / (call + nothing),
        "Median latency, ms": median,
        "p99, ms": p99,
        "p99 over the median": p99 / median,
    }
    rows = [
        {"Figure": name, "Median": float(np.median(each)), "Range": f"{each.min():.2f} to {each.max():.2f}"}
        for name, each in figures.items()
    ]
    print_markdown(f"One worker under wrk, on full: {_ROUNDS} rounds", rows, 2)


def across_promotions() -> None:
    """Every answer is compared, in its items and its scores, with what Python gets from the version that it names."""
    ratings = pd.read_parquet(source("real"))
    versions = [
        tasteflow.train(rows, quiet=True)["version"] for rows in (ratings.sample(frac=0.9, random_state=0), ratings)
    ]
    queries, token, numbers = random_queries(500), command("token").strip(), count()
    with threadpool_limits(1):
        expected = {
            version: [opened.recommend(**query, new=True)[["item", "rating"]].to_numpy().tolist() for query in queries]
            for version in versions
            if (opened := tasteflow.Recommender.open(version=version))
        }
    tally = {"done": 0, "errors": 0, "mixed": 0}

    def client(address: str) -> None:
        connection = HTTPConnection(urlsplit(address).netloc)
        while (number := next(numbers)) < _REQUESTS:
            status, answer = ask(connection, f"/v1/recommend?{urlencode(queries[number % len(queries)])}", token)
            tally["done"] = max(tally["done"], number + 1)
            if status != 200:
                tally["errors"] += 1
                continue
            rows = [[row["item"], row["rating"]] for row in answer["items"] if row["version"] == answer["version"]]
            tally["mixed"] += rows != expected[answer["version"]][number % len(queries)]

    with running("tasteflow", "serve", "--port", "0") as (server, address), ThreadPoolExecutor(4) as pool:
        clients, delays, sizes = [pool.submit(client, address) for _ in range(4)], [], []
        for promotion in range(_PROMOTIONS):
            while tally["done"] < (promotion + 1) * _REQUESTS / (_PROMOTIONS + 1) and not clients[0].done():
                time.sleep(0.05)
            sizes.append(psutil.Process(server.pid).memory_info().rss / 1e6)
            tasteflow.promote(version := versions[promotion % 2])
            promoted = pd.Timestamp(Store(".tasteflow").history().events[-1].time).timestamp()
            while ask(HTTPConnection(urlsplit(address).netloc), "/healthz", "")[1]["version"] != version:
                time.sleep(0.02)
            delays.append(time.time() - promoted)
        for each in clients:
            each.result()
    row = {"Requests": tally["done"], "Promotions": len(delays), "Errors": tally["errors"], "Mixed": tally["mixed"]}
    row |= {"Slowest switch, s": max(delays)}
    row |= {"MB at promotions 3 to 6": statistics.mean(sizes[2:6]), "MB at the last four": statistics.mean(sizes[-4:])}
    print_markdown("Across promotions, on real", [row], 2)


def main(names: list[str]) -> None:
    print(machine())
    for name in names:
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            if name == "overhead":
                command("train", source("full"), "--models", "hybrid")
            {"overhead": overhead, "promotions": across_promotions}[name]()


if __name__ == "__main__":
    serve_nothing() if sys.argv[1:] == ["empty"] else main(sys.argv[1:] or ["overhead", "promotions"])
