"""Each heavy stage against the fastest peers. Both sides start from ratings in memory, in the form that they take."""

import sys
from dataclasses import replace
from functools import partial
from operator import attrgetter
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_limits

from benchmarks.common import machine, print_markdown
from benchmarks.inputs import source
from benchmarks.timing import Timing, race
from tasteflow import sql
from tasteflow.config.schema import ColumnConfig
from tasteflow.data.histories import Histories
from tasteflow.data.scale import Scale
from tasteflow.data.training import TrainingSet, scramble
from tasteflow.data.weights import Target
from tasteflow.io.ingestion import ingest_into
from tasteflow.io.sources.fetching import Source
from tasteflow.kernels.arrays import even_blocks
from tasteflow.models.registry import Entry, load_family
from tasteflow.models.shared.similarity import nearest_items
from tasteflow.ranking.top_n import by_popularity, rank
from tasteflow.tasks.fit import fit_arrays
from tasteflow.tasks.pairs import pairs
from tasteflow.tasks.runtime.compute import Compute
from tasteflow.tasks.runtime.graphs import computing, map_blocks, thread_count

SGD = Entry("mf", load_family("mf").settings(factors=64, epochs=20, prior=10))


def load(name: str, path=None, columns=("review_overall", "rating")) -> tuple[TrainingSet, pd.Index, pd.Index]:
    path = path or source(name)
    frame = pd.read_parquet(path) if path.suffix == ".parquet" else pd.read_csv(path)
    (users, user_ids), (items, item_ids) = (pd.factorize(frame.iloc[:, at].astype(str), sort=True) for at in (0, 1))
    order = np.lexsort((items, users))
    ratings = frame[[column for column in columns if column in frame]].to_numpy()[order]
    histories = Histories.from_sorted(users[order], items[order], ratings, len(user_ids))
    hashes = (
        scramble(np.arange(1, len(ids) + 1, dtype=np.uint64) * np.uint64(odd))
        for ids, odd in ((user_ids, 3), (item_ids, 5))
    )
    mix = (1.0,) + (0.0,) * (ratings.shape[1] - 1)
    return TrainingSet(histories, histories.ratings[:, 0], mix, Scale(1, 5), *hashes, 0), user_ids, item_ids


def ours(work, *arguments, **named):
    with computing(Compute()):
        return work(*arguments, **named)


def as_matrix(data: TrainingSet) -> csr_matrix:
    users = data.histories
    return csr_matrix((data.target.copy(), users.items.astype(np.int32), users.starts), (len(users), data.n_items))


def cosine(data: TrainingSet) -> tuple[dict[str, Timing], str]:
    import similaripy
    from implicit.nearest_neighbours import CosineRecommender
    from sklearn.preprocessing import normalize
    from sparse_dot_topn import sp_matmul_topn

    matrix, threads = as_matrix(data), thread_count()

    def top_n():
        unit = normalize(matrix.T.tocsr())
        return sp_matmul_topn(unit, unit.T.tocsr(), top_n=101, n_threads=threads)

    def by_implicit():
        model = CosineRecommender(K=101, num_threads=threads)
        model.fit(matrix, show_progress=False)
        return model.similarity

    timings = race(
        {
            "tasteflow": lambda: ours(
                pairs,
                partial(nearest_items, replace(data), attrgetter("target"), keep=100, shrinkage=0, norms="raters"),
            ),
            "similaripy": lambda: similaripy.cosine(
                matrix.T, k=101, verbose=False, num_threads=threads, format_output="csr"
            ),
            "sparse_dot_topn": top_n,
            "implicit": by_implicit,
        }
    )
    # The peers count an item among its own neighbours, at 1.
    total = timings["tasteflow"].result.similarities.sum(dtype=float)
    gap = max(
        abs((each.result.data.sum(dtype=float) - data.n_items) / total - 1) for each in list(timings.values())[1:]
    )
    assert gap < 1e-3, gap
    return timings, f"summed similarities within {gap:.0e}"


def sgd(data: TrainingSet) -> tuple[dict[str, Timing], str]:
    from cornac.data import Dataset
    from cornac.models import MF

    users = data.histories
    ids = [{dense: dense for dense in range(size)} for size in (len(users), data.n_items)]
    order = np.random.default_rng(0).permutation(len(users.items))
    triples = users.rows.astype(np.int64)[order], users.items.astype(np.int64)[order], data.target.astype(float)[order]
    dataset = Dataset(len(users), data.n_items, *ids, triples)
    timings = race(
        {
            "tasteflow": lambda: ours(fit_arrays, SGD, replace(data)),
            "Cornac": lambda: MF(k=64, max_iter=20, num_threads=thread_count()).fit(dataset),
        }
    )
    theirs, (user, item, rating) = timings["Cornac"].result, (column[:50_000] for column in triples)
    guessed = theirs.global_mean + theirs.u_biases[user] + theirs.i_biases[item]
    error = np.sqrt(
        np.mean((guessed + np.einsum("rk,rk->r", theirs.u_factors[user], theirs.i_factors[item]) - rating) ** 2)
    )
    return timings, f"training RMSE {timings['tasteflow'].result['training_error'][-1]:.3f} and {error:.3f}"


def top_ten(data: TrainingSet) -> tuple[dict[str, Timing], str]:
    """Both rank by the factors that `mf` learnt; implicit takes the items' biases as one more.

    Those biases give nearly everyone the same few items, which is the best case for our pruning. It is not
    the default model, which defaults.py times.
    """
    from implicit.cpu.als import AlternatingLeastSquares

    arrays, users, matrix = ours(fit_arrays, SGD, data), data.histories, as_matrix(data)
    with threadpool_limits(1, "blas"):
        peer = AlternatingLeastSquares(factors=65, num_threads=thread_count())
    peer.user_factors = np.column_stack([arrays["user_states"][:, :64], np.ones(len(users), np.float32)])
    peer.item_factors = np.column_stack([arrays["item_factors"][:-1, 0], arrays["item_means"][:-1]])

    def lists():
        scorer, fallback = (
            SGD.open(arrays, data.n_items).mix(Target.of(None, "half", [])),
            by_popularity(data.item_counts),
        )
        found = map_blocks(
            lambda rows: rank(scorer, users.block(rows), 10, fallback).items, even_blocks(len(users), 2_500)
        )
        return np.concatenate(found)

    timings = race(
        {"tasteflow": partial(ours, lists), "implicit": lambda: peer.recommend(np.arange(len(users)), matrix, N=10)[0]}
    )
    same = (np.sort(timings["tasteflow"].result) == np.sort(timings["implicit"].result)).mean()
    assert same > 0.99, same
    return timings, f"{same:.2%} of entries the same; {len(np.unique(timings['tasteflow'].result)):,} distinct items"


WORK = {
    "Pairs and cosine, top 100": cosine,
    "SGD, 64 factors, 20 epochs": sgd,
    "Top 10 by `mf`, which is not the default": top_ten,
}


def row(work: str, name: str, timings: dict[str, Timing], check: str) -> dict[str, object]:
    own = timings["tasteflow"]
    peer, best = min(
        ((peer, each) for peer, each in timings.items() if each is not own), key=lambda pair: pair[1].median
    )
    return {
        "Work": work,
        "Input": name,
        "tasteflow": str(own),
        "Fastest peer": f"{peer}, {best}",
        "Ratio": f"{best.median / own.median:.1f}×",
        "Peak MB": f"{own.peak_bytes / 1e6:.0f} and {best.peak_bytes / 1e6:.0f}",
        "Check": check,
    }


def ingest() -> None:
    path = source("180 MB")

    def whole():
        with TemporaryDirectory() as folder, sql.connect(out := Path(folder)) as database:
            return ingest_into(out, database, out, Source.of(path), ColumnConfig())["ratings"]

    def bare():
        return duckdb.connect().execute("CREATE TABLE t AS FROM read_csv($path)", {"path": str(path)}).fetchall()[0][0]

    timings = race({"tasteflow": whole, "a bare DuckDB read_csv": bare})
    check = " and ".join(f"{each.result:,}" for each in timings.values()) + " rows"
    print_markdown("Ingest", [row("Read, check, clean, de-duplicate and save", "180 MB", timings, check)])


def main(names: list[str]) -> None:
    rows = []
    for name in names:
        data = load(name)[0]
        rows += [row(work, name, *measure(data)) for work, measure in WORK.items()]
    print_markdown(f"Stages, on {machine()}", sorted(rows, key=lambda each: list(WORK).index(each["Work"])))


if __name__ == "__main__":
    main(sys.argv[1:] or ["100k", "real", "full", "dense", "sparse", "ten times"])
    ingest()
