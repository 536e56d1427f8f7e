"""The default path against the best peers, for speed and accuracy in one run: `make bench-defaults`.

Every system learns from BeerAdvocate's training side, and its lists are judged on the test side.
"""

import json
import tempfile
from contextlib import chdir
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from implicit.als import AlternatingLeastSquares
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_limits

from benchmarks.calls import command, python
from benchmarks.common import LENSKIT_PYTHON, machine, print_markdown, real_data, run_lenskit
from benchmarks.inputs import source
from benchmarks.kernels import ours
from benchmarks.timing import Timing, race, run_once
from tasteflow.data.histories import Histories
from tasteflow.evaluation.metrics import HeldOut, list_quality
from tasteflow.kernels.arrays import even_blocks
from tasteflow.ranking.top_n import rank
from tasteflow.serving.version import Version
from tasteflow.store.versions import Store
from tasteflow.tasks.runtime.graphs import map_blocks, thread_count

# The peers' best settings on this data, as `make accuracy` finds them.
ALS = {"factors": 32, "regularization": 30.0, "alpha": 3.0}
EASE_PENALTY = 2000

_TURNS = 3


class Judge:
    """Lists are matrices of a version's item numbers, with a row for each of its users."""

    def __init__(self, version: Version) -> None:
        self.version = version
        test = pd.read_parquet(real_data() / "beeradvocate/test.parquet")
        # An item or a user that only the test side has is numbered after the rest, and counts as missed.
        users, items = (
            pd.Index(known.array).append(pd.Index(ids)).unique().get_indexer(ids)
            for known, ids in (
                (version.users, test.iloc[:, 0].astype(str)),
                (version.items, test.iloc[:, 1].astype(str)),
            )
        )
        order = np.lexsort((items, users))
        ratings = test[["review_overall"]].to_numpy(np.float32)[order]
        held = Histories.from_sorted(users[order], items[order], ratings, max(users.max() + 1, len(version.users)))
        self._held = HeldOut.of(held, held.ratings[:, 0])

    def read(self, file: Path) -> np.ndarray:
        rows = pd.read_parquet(file).astype({"user": str, "item": str})
        rows["item"] = pd.Index(self.version.items.array).get_indexer(rows["item"])
        return rows.pivot(index="user", columns="rank", values="item").loc[self.version.users.array].to_numpy(int)

    def row(self, system: str, timing: Timing, own: Timing, lists: np.ndarray) -> dict[str, object]:
        padded = np.pad(lists.astype(int), ((0, len(self._held.ratings) - len(lists)), (0, 0)), constant_values=-1)
        return {
            "System": system,
            "Time": str(timing),
            "Times tasteflow's": f"{timing.median / own.median:.2f}",
            "nDCG@10": float(np.nanmean(list_quality(padded, self._held, self.version.manifest.scales[0])["ndcg"])),
            "Distinct items": len(np.unique(lists)),
        }


def train_and_export(folder: Path, out: Path) -> None:
    """As a newcomer does: in an empty folder, with no server running and nothing cached but compiled kernels."""
    with chdir(folder):
        command("train", source("real"))
        command("export", out)


def race_top_ten(version: Version) -> dict[str, Timing]:
    """Each ranks with its own fitted model, which is in memory, on every core. tasteflow comes first."""
    choice, users = version.choose_ranker(), version.histories
    rated = csr_matrix(
        (np.ones(len(users.items), np.float32), users.items.astype(np.int32), users.starts.astype(np.int32)),
        (len(users), len(version.items)),
    )

    def lists() -> np.ndarray:
        scorer = version.model(choice.model).mix(choice.target)
        blocks = even_blocks(len(users), 2_500)
        return np.concatenate(
            map_blocks(lambda rows: rank(scorer, users.block(rows), 10, version.fallback).items, blocks)
        )

    with threadpool_limits(1, "blas"):
        peer = AlternatingLeastSquares(random_state=0, num_threads=thread_count(), **ALS)
        peer.fit(rated, show_progress=False)
    return race(
        {
            f"tasteflow's `{choice.model}`": partial(ours, lists),
            "implicit's ALS": lambda: peer.recommend(np.arange(len(users)), rated, N=10)[0],
        }
    )


def top_ten(judge: Judge) -> None:
    timings = race_top_ten(judge.version)
    rows = [judge.row(system, each, next(iter(timings.values())), each.result) for system, each in timings.items()]
    print_markdown("Every user's top 10, from a fitted model", rows)


def top_ten_at_full_shape(store: Path) -> None:
    command("train", source("full"), "--models", "hybrid", "--store", store)
    timings = race_top_ten(Version.open(Store(store)))
    own = next(iter(timings.values())).median
    rows = [
        {"System": system, "Time": str(each), "Times tasteflow's": f"{each.median / own:.2f}"}
        for system, each in timings.items()
    ]
    print_markdown("The same on the full input", rows)


def file_to_lists(judge: Judge, folder: Path) -> None:
    """Whole processes, imports included, in turn."""
    script, own = Path(__file__).with_name("implicit_peer.py"), "`tasteflow train`, then `export`"
    rivals = {
        own: lambda out: train_and_export(Path(tempfile.mkdtemp(dir=folder)), out),
        "A script with implicit's ALS": lambda out: python(script, source("real"), out, json.dumps(ALS)),
    }
    if LENSKIT_PYTHON.exists():
        rivals["A script with LensKit's EASE"] = lambda out: run_lenskit("ease", source("real"), out, EASE_PENALTY)
    else:
        print("\nLensKit is left out: run `make .venv-lenskit` first.")
    timings = {system: Timing() for system in rivals}
    files = {system: folder / f"lists-{number}.parquet" for number, system in enumerate(rivals)}
    for _ in range(_TURNS):
        for system, work in rivals.items():
            run_once(partial(work, files[system]), timings[system], watch_memory=False)
    rows = [judge.row(system, timings[system], timings[own], judge.read(files[system])) for system in rivals]
    print_markdown("From a file to every user's list, as whole processes", rows)


def main() -> None:
    print(machine())
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        train_and_export(folder, folder / "lists.parquet")  # this also compiles the kernels, as a first run does
        judge = Judge(Version.open(Store(folder / ".tasteflow")))
        top_ten(judge)
        top_ten_at_full_shape(folder / "full")
        file_to_lists(judge, folder)


if __name__ == "__main__":
    main()
