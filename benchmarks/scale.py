"""A run on threads and on local Dask workers: its time, its memory, and what passes through the scheduler.

python -m benchmarks.scale "ten times" threads 1 2 [--models bayes-mf]
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack, chdir, suppress
from pathlib import Path

import psutil

from benchmarks.calls import command
from benchmarks.common import machine, print_markdown
from benchmarks.inputs import source
from tests.tasks.clusters import bytes_received, started_cluster

_SQL_STAGES = ("ingest", "describe", "reindex", "catalogue", "split", "weigh")


def watched(arguments: list[str], workers: list[psutil.Process]) -> tuple[dict, float, dict[str, float]]:
    """The run's summary, its seconds, and the peak GB of its own process and of the largest worker."""
    peaks, started = defaultdict(float), time.perf_counter()
    with Path("summary.json").open("w+") as out, psutil.Popen(arguments, stdout=out) as flow:
        while flow.poll() is None:
            for name, process in [("flow", flow), *(("worker", each) for each in workers)]:
                with suppress(psutil.Error):
                    peaks[name] = max(peaks[name], process.memory_info().rss / 1e9)
            time.sleep(0.05)
        if flow.returncode:
            raise subprocess.CalledProcessError(flow.returncode, arguments)
        out.seek(0)
        return json.load(out), time.perf_counter() - started, peaks


def run(name: str, setup: str, models: str | None) -> dict[str, object]:
    """`setup` is "threads", or a number of single-thread workers."""
    file = source(name)
    with tempfile.TemporaryDirectory() as folder, chdir(folder), ExitStack() as stack:
        Path("tasteflow.toml").write_text('sql_memory = "500MB"')
        arguments = [
            sys.executable,
            "-m",
            "tasteflow",
            "train",
            str(file),
            "--json",
            *["--models", models] * bool(models),
        ]
        workers, client = [], None
        if setup != "threads":
            client = stack.enter_context(started_cluster(Path(folder), int(setup), flags=["--memory-limit", "10GB"]))
            workers = [psutil.Process(pid) for pid in client.run(os.getpid).values()]
            arguments += ["--scheduler", client.scheduler.address]
            bytes_received(client)
        summary, seconds, peaks = watched(arguments, workers)
        started = time.perf_counter()
        command("export", "lists.parquet")
        exporting = time.perf_counter() - started
        data = summary["data"]
        size = data["ratings"] * 4 * (2 + len(data["aspects"]))  # an item's number, and each rating column
        in_sql = sum(stage["seconds"] for stage in summary["stages"] if stage["name"] in _SQL_STAGES)
        print(setup, {stage["name"]: round(stage["seconds"]) for stage in summary["stages"]}, file=sys.stderr)
        return {
            "On": "threads" if client is None else f"{setup} workers",
            "train, s": seconds,
            "Less SQL, s": seconds - in_sql,
            "export, s": exporting,
            "Flow, GB": peaks["flow"],
            "Largest worker, GB": peaks.get("worker"),
            "Through the scheduler": client and f"{bytes_received(client) / size:.3f}",
            "Store, MB": sum(each.stat().st_size for each in Path(".tasteflow/artifacts").rglob("*")) // 10**6,
            "RMSE": f"{summary['metrics'][summary['champions']['rater']]['rmse']:.4f}",
            "Version": summary["version"],
        }


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("input", nargs="?", default="ten times")
    parser.add_argument("setups", nargs="*", default=["threads", "1", "2"])
    parser.add_argument("--models")
    given = parser.parse_args()
    print(machine())
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        command("demo")  # compiles the kernels
    rows = []
    for setup in given.setups:
        rows.append(run(given.input, setup, given.models))
        print(rows[-1], file=sys.stderr)
    print_markdown(f"{given.input}, with {given.models or 'every default model'}", rows, 1)


if __name__ == "__main__":
    main()
