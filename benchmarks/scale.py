"""A run on threads and on local Dask workers: its time, its memory, and what passes through the scheduler.

python -m benchmarks.scale full threads 1 4    # an input, and then threads or numbers of single-thread workers
python -m benchmarks.scale "ten times" spark   # bayes-mf on two workers, against Spark's ALS
python -m benchmarks.scale "ten times" held    # the data that a worker holds, among four and alone
python -m benchmarks.scale "100 million" small # the default ranker and rater, on two workers of 4 GB
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack, chdir, suppress
from importlib import import_module
from pathlib import Path

import duckdb
import psutil

from benchmarks.calls import command
from benchmarks.clusters import bytes_received, started_cluster
from benchmarks.common import machine, print_markdown
from benchmarks.inputs import source
from tasteflow.kernels import paging
from tasteflow.store.versions import Store

_SPARK_PYTHON = Path(__file__).parents[1] / ".venv-spark/bin/python"
_SETTLING_SECONDS = 60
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


def run(file: Path, setup: str, *flags: str, limit: str = "10GB", sql_memory: str = "500MB") -> dict[str, object]:
    """`setup` is "threads", or a number of single-thread workers."""
    with tempfile.TemporaryDirectory() as folder, chdir(folder), ExitStack() as stack:
        Path("tasteflow.toml").write_text(f'sql_memory = "{sql_memory}"')
        arguments = [sys.executable, "-m", "tasteflow", "train", str(file), "--json", *flags]
        workers, client = [], None
        if setup != "threads":
            client = stack.enter_context(started_cluster(Path(folder), int(setup), flags=["--memory-limit", limit]))
            workers = [psutil.Process(pid) for pid in client.run(os.getpid).values()]
            arguments += ["--scheduler", client.scheduler.address]
            bytes_received(client)
        summary, seconds, peaks = watched(arguments, workers)
        started = time.perf_counter()
        command("export", "lists.parquet")
        exporting = time.perf_counter() - started
        data = summary["data"]
        size = data["ratings"] * 4 * (2 + len(data["aspects"]))  # an item's number, and each rating column
        print({stage["name"]: stage["seconds"] for stage in summary["stages"]}, file=sys.stderr)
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


def _load_kernels() -> None:
    from tasteflow.testing.builders import fitted, random_ratings, training_set

    for module in ("dask.dataframe", "tasteflow.flows.retrain"):
        import_module(module)
    fitted("bayes-mf", training_set(random_ratings(0, 50, 50, 5)))


def data_held(name: str) -> None:
    """In the midst of a fit of bayes-mf: how far each worker has grown, less the pages that no sweep touches."""
    rows = []
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        Path("tasteflow.toml").write_text('models = ["bayes-mf"]\n[model.bayes-mf]\nsweeps = 10000')
        (store := Store(".tasteflow")).create()
        with store.locked("running", shared=True):  # or the run would end by packing the ratings
            command("train", str(source(name)), "--models", "bias")  # the SQL stages, which are then cached
        for count in (1, 4):
            (home := Path(folder, str(count))).mkdir()
            with started_cluster(home, count, flags=["--memory-limit", "10GB"]) as client:
                workers = [psutil.Process(pid) for pid in client.run(os.getpid).values()]
                client.run(_load_kernels)
                idle = [each.memory_info().rss for each in workers]
                train = [sys.executable, "-m", "tasteflow", "train", str(source(name))]
                with subprocess.Popen(
                    [*train, "--scheduler", client.scheduler.address], stderr=subprocess.DEVNULL
                ) as flow:
                    time.sleep(_SETTLING_SECONDS)
                    client.run(paging.release)
                    time.sleep(_SETTLING_SECONDS / 4)
                    held = [(each.memory_info().rss - was) / 1e6 for each, was in zip(workers, idle, strict=True)]
                    flow.terminate()
            rows.append({"Workers": count, "Most, MB": max(held), "Least, MB": min(held)})
    print_markdown(f"A worker's data while it fits bayes-mf, on {name}", rows, 0)


def main(name: str = "ten times", *setups: str) -> None:
    print(machine())
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        command("demo")  # compiles the kernels
    setups, rows = setups or ("threads", "1", "2", "spark", "held"), []
    for setup in (each for each in setups if each == "threads" or each.isdigit()):
        rows.append(run(source(name), setup))
        print(rows[-1], file=sys.stderr)
    if rows:
        print_markdown(f"{name}, with every default model", rows, 1)
    if "spark" in setups:
        against_spark(name)
    if "held" in setups:
        data_held(name)
    if "small" in setups:
        row = run(source(name), "2", "--models", "hybrid", limit="4GB", sql_memory="2GB")
        print_markdown(f"{name}, with hybrid and its parts, on workers of 4 GB", [row], 1)


if __name__ == "__main__":
    main(*sys.argv[1:])
