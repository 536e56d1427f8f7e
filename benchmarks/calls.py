"""What users call, through the command line, the Python API and a deployment, with a server running."""

import json
import logging
import os
import subprocess
import sys
import tempfile
import time
from contextlib import chdir, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd

import tasteflow
from benchmarks.common import LENSKIT_PYTHON, machine, print_markdown, real_data, run_lenskit
from benchmarks.inputs import GENERATED, source
from benchmarks.kernels import load, ours, row
from benchmarks.timing import Timing, race, run_once
from tasteflow.data import synthetic
from tasteflow.data.histories import Pairs
from tasteflow.models.registry import Entry, load_family
from tasteflow.tasks.fit import fit_arrays

EMPTY_FLOW = "import prefect; prefect.flow(lambda: None, name='empty')()"


def command(*arguments) -> str:
    return python("-m", "tasteflow", *arguments)


def python(*arguments, **options) -> str:
    return subprocess.run(
        [sys.executable, *map(str, arguments)], check=True, capture_output=True, text=True, **options
    ).stdout


@contextmanager
def served(name: str):
    """A folder whose config names the input, with `tasteflow up` running in it. Yields a client's environment."""
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        Path("tasteflow.toml").write_text(f"[data]\nsource = {json.dumps(str(source(name)))}\n")
        arguments = [sys.executable, "-m", "tasteflow", "up", "--port", "0"]
        with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as up:
            try:
                address, password = up.stdout.readline().split()[-1] + "/api", command("password").strip()
                yield os.environ | {"PREFECT_API_URL": address, "PREFECT_API_AUTH_STRING": password}
            finally:
                up.terminate()


def latency(work, times: int = 200) -> Timing:
    work(0)
    timing = Timing()
    for turn in range(1, times + 1):
        started = time.perf_counter()
        work(turn)
        timing.seconds.append(time.perf_counter() - started)
    timing.seconds = list(np.quantile(timing.seconds, [0.25, 0.5, 0.75]))
    return timing


def every_call(name: str) -> None:
    with served(name) as environment:
        first = race({"train": lambda: json.loads(command("train", "--json"))}, 1, warm_up=False)["train"]
        recommender = tasteflow.Recommender.open()
        recommender.export("lists.parquet")
        pairs = pd.read_parquet("lists.parquet")[["user", "item"]].sample(5_000, random_state=0)
        pairs.to_csv("pairs.csv", index=False)
        users, items = pairs["user"].tolist(), pairs["item"].tolist()
        weights = {recommender.aspects[0]: 2} if recommender.aspects else None
        flags = ["--weights", f"{recommender.aspects[0]}=2"] if weights else []
        calls = {
            "unchanged rerun": (["train"], lambda: tasteflow.train(quiet=True), ["retrain"]),
            "recommend": (["recommend", users[0], *flags], None, ["recommend", "--user", users[0], *flags]),
            "predict, 5,000 pairs": (
                ["predict", "pairs.csv", "--out", "out.csv"],
                lambda: recommender.predict(users, items),
                None,
            ),
            "similar": (["similar", items[0]], lambda: recommender.similar(items[0]), None),
            "export": (["export", "lists.parquet"], lambda: recommender.export("lists.parquet"), None),
            "compare": (["compare"], tasteflow.compare, ["compare"]),
        }
        yardsticks = {
            "unchanged rerun": (
                "an empty flow",
                lambda: python("-c", EMPTY_FLOW, env=environment),
            ),
            "recommend": ("importing pandas", lambda: python("-c", "import pandas")),
        }
        rows = [
            {
                "Call": "train",
                "Command": f"{first}, {first.peak_bytes / 1e9:.2f} GB",
                "Python": None,
                "Deployment": None,
                "Command against": None,
            }
        ]
        for call, (arguments, function, flow) in calls.items():
            rivals = {"Command": lambda arguments=arguments: command(*arguments)} | dict(
                [yardsticks[call]] if call in yardsticks else []
            )
            timings = race(rivals, 5 if call in yardsticks else 3, warm_up=False)
            against = None
            if call in yardsticks:
                title = yardsticks[call][0]
                against = f"{timings['Command'].median / timings[title].median:.2f}× {title}"
            in_python = (
                race({"": function}, 2)[""]
                if function
                else latency(lambda at: recommender.recommend(users[at], weights=weights))
            )
            deployed = flow and race({"": lambda flow=flow: command("trigger", *flow)}, 1, warm_up=False)[""]
            rows.append(
                {
                    "Call": call,
                    "Command": timings["Command"],
                    "Python": in_python,
                    "Deployment": deployed,
                    "Command against": against,
                }
            )
        print_markdown(f"Calls on {name}, with every default model", rows)
        if weights:
            queries(name, recommender, users)
        print("\nStages of train, in seconds:", json.dumps(_by_model(first.result["stages"])))


def _by_model(stages) -> dict[str, float]:
    totals = pd.DataFrame(stages).groupby(
        lambda at: (stages[at]["name"].split(":") * 2)[1 if ":" in stages[at]["name"] else 0], sort=False
    )
    return totals["seconds"].sum().round(1).to_dict()


def queries(name: str, recommender, users) -> None:
    aspect, rows = recommender.aspects[0], []
    for model in recommender.models:
        if load_family(model).settings().takes_weights:
            same = latency(lambda at, model=model: recommender.recommend(users[at], weights={aspect: 2}, model=model))
            new = latency(
                lambda at, model=model: recommender.recommend(users[at], weights={aspect: 2.1 + at / 100}, model=model),
                60,
            )
            rows.append({"Model": f"`{model}`", "Weights seen before": same, "New weights": new})
    print_markdown(
        f"`Recommender.recommend` on {name}, for a random user: the median, ± half the middle half's range", rows
    )


def race_lenskit(work, *arguments) -> dict[str, Timing]:
    """In turn, three times. LensKit runs in a process of its own, and reports its time less its imports."""
    own, theirs = Timing(), Timing()
    run_once(work, own, watch_memory=True)
    own.seconds.clear()
    for _ in range(3):
        run_once(work, own, watch_memory=False)
        theirs.result = json.loads(run_lenskit(*arguments))
        theirs.seconds.append(theirs.result["seconds"])
        theirs.peak_bytes = theirs.result["peak_bytes"]
    return {"tasteflow": own, "LensKit": theirs}


def against_lenskit() -> None:
    """One fit each, timed inside a process that has done its imports."""
    train, test = source("real"), real_data() / "beeradvocate/test.parquet"
    data, user_ids, item_ids = load("real")
    held = pd.read_parquet(test)
    users, items = (ids.get_indexer(held.iloc[:, at].astype(str)) for at, ids in enumerate((user_ids, item_ids)))
    entry = Entry("mf", load_family("mf").settings(prior=10))
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder) / "scores.parquet"
        timings = race_lenskit(lambda: ours(fit_arrays, entry, replace(data)), "predict", train, test, out)
        theirs = pd.read_parquet(out)["score"].fillna(data.target.mean())
    model = entry.open(timings["tasteflow"].result, data.n_items)
    guessed = model.predict(data.histories.take(users), Pairs(np.arange(len(held) + 1), items % (data.n_items + 1)))
    errors = [np.sqrt(np.mean((np.clip(each, 1, 5) - held["review_overall"]) ** 2)) for each in (guessed[:, 0], theirs)]
    check = "RMSE {:.4f} and {:.4f}".format(*errors)
    print_markdown("Against LensKit", [row("`mf` to RMSE 0.585", "real", timings, check)])


def growth() -> None:
    """Time and memory are then taken to rise in a straight line, through these two runs."""
    runs, sizes = {}, [GENERATED[name]["reviews"] for name in ("full", "ten times")]
    for name in ("full", "ten times"):
        with served(name):
            runs[name] = race({"": lambda: json.loads(command("train", "--json"))}, 1, warm_up=False)[""]
    figures = {name: {"All": run.median, **_by_model(run.result["stages"])} for name, run in runs.items()}
    for name, run in runs.items():
        figures[name]["Peak GB"] = run.peak_bytes / 1e9
    small, large = figures.values()
    rows = [
        {"Seconds": part, "full": small[part], "ten times": large[part], "Growth": large[part] / max(small[part], 0.1)}
        for part in small
    ]
    print_markdown("Growth of `tasteflow train`", rows, 1)
    lines = {part: np.polyfit(sizes, [small[part], large[part]], 1) for part in ("All", "Peak GB")}
    rows = [
        {
            "Ratings": f"{size:,}",
            "Hours": np.polyval(lines["All"], size) / 3600,
            "GB": np.polyval(lines["Peak GB"], size),
        }
        for size in (10**8, 10**9)
    ]
    print_markdown("Sizing", rows, 1)


def growth_of_events() -> None:
    """The generated reviews less their ratings: ten times the events and users, and the same items."""
    rows = []
    for events in (400_000, 4_000_000):
        with served("real"):
            reviews = synthetic.generate(events, events // 40, 10_000)
            reviews[["review_profilename", "beer_beerid", "review_time", "beer_name", "beer_style"]].to_csv(
                "e.csv", index=False
            )
            command("train", source("100k"), "--store", "warm-up", "--feedback", "events")
            run = race({"": lambda: json.loads(command("train", "e.csv", "--json"))}, 1, warm_up=False)[""]
        in_stages = sum(stage["seconds"] for stage in run.result["stages"])
        rows.append({"Events": events, "Seconds": run.median, "In stages": in_stages, "Peak GB": run.peak_bytes / 1e9})
    print_markdown("Growth of `tasteflow train` on events", rows, 1)


def whole_runs() -> None:
    """Each is one command in an empty folder, so it starts a Prefect server too."""
    from distributed import LocalCluster

    def timed(*arguments) -> Timing:
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            return race({"": lambda: command(*arguments)}, 1, warm_up=False)[""]

    with tempfile.TemporaryDirectory() as empty, patch.dict(os.environ, NUMBA_CACHE_DIR=empty):
        runs = {"The first `demo`, compiling every kernel": timed("demo")}
    runs["A later `demo`"] = timed("demo")
    runs["`train` on full, on threads"] = timed("train", source("full"))
    logging.disable(logging.INFO)  # once Prefect has set up logging, the cluster's would fill the output
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster:
        runs["The same, on two local Dask workers"] = timed(
            "train", source("full"), "--scheduler", cluster.scheduler_address
        )
    print_markdown("With no server running", [{"Run": name, "Time": timing} for name, timing in runs.items()])


def main(names: list[str]) -> None:
    print(machine())
    for name in names:
        if name == "lenskit" and not LENSKIT_PYTHON.exists():
            print("\nLensKit is left out: run `make .venv-lenskit` first.")
        else:
            special = {"lenskit": against_lenskit, "growth": growth, "events": growth_of_events, "whole": whole_runs}
            special.get(name, partial(every_call, name))()


if __name__ == "__main__":
    main(sys.argv[1:] or ["100k", "real", "full", "dense", "sparse", "lenskit", "growth", "events", "whole"])
