"""A run on threads and on local Dask workers: its time, its memory, and what passes through the scheduler.

python -m benchmarks.scale full threads 1 4    # an input, and then threads or numbers of single-thread workers
python -m benchmarks.scale "ten times" spark   # bayes-mf on two workers, against Spark's ALS
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack, chdir, suppress
from pathlib import Path

import duckdb
import psutil

from benchmarks.calls import command
from benchmarks.clusters import bytes_received, started_cluster
from benchmarks.common import machine, print_markdown
from benchmarks.inputs import source

_SPARK_PYTHON = Path(__file__).parents[1] / ".venv-spark/bin/python"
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


def run(file: Path, setup: str, *flags: str) -> dict[str, object]:
    """`setup` is "threads", or a number of single-thread workers."""
    with tempfile.TemporaryDirectory() as folder, chdir(folder), ExitStack() as stack:
        Path("tasteflow.toml").write_text('sql_memory = "500MB"')
        arguments = [sys.executable, "-m", "tasteflow", "train", str(file), "--json", *flags]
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


def against_spark(name: str) -> None:
    """Both learn from the same four fifths of the rows, and are measured on the rest."""
    if not _SPARK_PYTHON.exists():
        print("\nSpark is left out: run `make .venv-spark` first.")
        return
    with tempfile.TemporaryDirectory() as folder:
        train, test, lists = (Path(folder, each) for each in ("train.parquet", "test.parquet", "lists"))
        with duckdb.connect() as database:
            rows = database.read_csv(str(source(name))).select("* EXCLUDE (review_time)")
            for file, relation in ((train, "!="), (test, "=")):
                rows.filter(f"hash(review_profilename, beer_beerid) % 5 {relation} 0").to_parquet(str(file))
        ours = run(train, "2", "--models", "bayes-mf", "--test", str(test))
        peer = [_SPARK_PYTHON, Path(__file__).with_name("spark_peer.py"), train, test, lists]
        local = os.environ | {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": str(_SPARK_PYTHON)}
        printed = subprocess.run(peer, check=True, stdout=subprocess.PIPE, text=True, env=local, cwd=folder).stdout
    theirs = json.loads(printed.splitlines()[-1])
    rows = [
        {"System": "tasteflow", "Seconds": ours["train, s"] + ours["export, s"], "RMSE": ours["RMSE"]},
        {"System": "Spark's ALS", "Seconds": theirs["seconds"], "RMSE": f"{theirs['rmse']:.4f}"},
    ]
    print_markdown(f"From a file to every user's list, on {name}", rows, 0)


def main(name: str = "ten times", *setups: str) -> None:
    print(machine())
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        command("demo")  # compiles the kernels
    setups, rows = setups or ("threads", "1", "2", "spark"), []
    for setup in (each for each in setups if each != "spark"):
        rows.append(run(source(name), setup))
        print(rows[-1], file=sys.stderr)
    if rows:
        print_markdown(f"{name}, with every default model", rows, 1)
    if "spark" in setups:
        against_spark(name)


if __name__ == "__main__":
    main(*sys.argv[1:])
