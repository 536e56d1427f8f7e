"""Prints the tables of docs/accuracy.md: `make accuracy`."""

import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import tasteflow
from benchmarks import accuracy_peers as peers
from benchmarks import events, next_period, sense
from benchmarks.common import LENSKIT_PYTHON, machine, print_markdown, real_data
from tasteflow.data.histories import Histories
from tasteflow.data.weights import Target
from tasteflow.deployments.session import prefect_session
from tasteflow.evaluation.evaluator import EvaluationSet, Evaluator, lists_in
from tasteflow.evaluation.metrics import HeldOut, list_quality, summarise, visitors_apart
from tasteflow.evaluation.significance import difference
from tasteflow.ranking.top_n import list_overlap
from tasteflow.serving.version import Version
from tasteflow.store.versions import Store

DATA_SETS = {
    "BeerAdvocate": ("beeradvocate/train.parquet", "beeradvocate/test.parquet"),
    "ml-latest-small": ("ml-latest-small/ratings.csv", None),
    "BeerAdvocate's first rows": ("beeradvocate/original-columns.csv", None),
    "OpenTable": ("opentable/opentable.csv", None),
    "UCI restaurants": ("uci-restaurant/rating_final.csv", None),
}


class Trained:
    """A version made with default settings but for a random holdout, and the evaluation set made from its holdout."""

    def __init__(self, store: Path, source, test=None) -> None:
        tasteflow.train(source, store, test=test, quiet=True, split={"by": "hash"})
        self.store = Store(store)
        self.manifest = self.store.manifest()
        self.version = Version(self.store, self.manifest, served=False)
        held = self.version.holdout
        self.eval_set = EvaluationSet.of(
            self.version.histories, HeldOut.of(held, held.ratings[:, 0]), self.version.fallback,
            self.manifest.target, self.manifest.scales, 10,
        )  # fmt: skip

    def results(self, model: str, eval_set: EvaluationSet | None = None):
        return Evaluator(eval_set or self.eval_set, self.version.model(model)).results()

    def frame(self, histories: Histories) -> pd.DataFrame:
        rating = self.manifest.scales[0].report(histories.ratings[:, 0]).round(4)
        return pd.DataFrame(
            {"user": histories.users[histories.rows], "item": histories.items.astype(int), "rating": rating}
        )


def peer_rankers(trained: Trained, train: pd.DataFrame) -> dict[str, dict[str, np.ndarray]]:
    """Each has the setting that does best on the test side, which favours it."""
    users, version = trained.eval_set.user_ids, trained.version
    rated = peers.who_rated_what(train, (max(users.max() + 1, len(version.users)), len(version.items)))

    def quality(lists: np.ndarray):
        quality = list_quality(lists, trained.eval_set.held, trained.manifest.scales[0])
        return visitors_apart(quality, trained.eval_set.users.lengths == 0) | {"items": lists}

    def best(make_lists, settings):
        tried = [(setting, quality(make_lists(rated, users, setting))) for setting in settings]
        return max(tried, key=lambda pair: np.nanmean(pair[1]["ndcg"]))

    settings, als = best(peers.als_lists, peers.ALS_SETTINGS)
    penalty, ease = best(peers.ease_lists, peers.EASE_PENALTIES)
    results = {f"implicit ALS, {settings.get('factors', 100)} factors": als, f"Plain EASE, λ = {penalty:,}": ease}
    if LENSKIT_PYTHON.exists():
        results[f"LensKit EASE, λ = {penalty:,}"] = quality(peers.lenskit_ease_lists(train, users, penalty))
    return results


def against_peers(name: str, trained: Trained, with_myfm: bool) -> None:
    eval_set, champions, scale = trained.eval_set, trained.manifest.champions, trained.manifest.scales[0]
    train, test = trained.frame(trained.version.histories), trained.frame(eval_set.held.ratings)
    results = {f"`{model}`": trained.results(model) for model in trained.manifest.models}
    guesses = dict(peers.ratings(train, test))
    if with_myfm:
        started = time.perf_counter()
        guesses["myFM"] = peers.myfm(train, test)
        theirs, ours = time.perf_counter() - started, trained.store.artifact(trained.manifest, "fit:bayes-mf").seconds
    for peer, guess in guesses.items():
        errors = guess.clip(scale.low, scale.high) - test["rating"].to_numpy()
        results[peer] = {
            "held_out": eval_set.held.ratings.lengths,
            "squared_error": eval_set.held.sum_by_user(errors**2),
        }
    results |= peer_rankers(trained, train)

    rows = []
    for system, result in results.items():
        row = {"System": system}
        for metric, title, role in (("rmse", "RMSE", "rater"), ("ndcg", "nDCG@10", "ranker")):
            change = difference(metric, results[f"`{champions[role]}`"], result)
            verdict = change and ("this one" if system == f"`{champions[role]}`" else change.verdict)
            row |= {title: change and change.against, f"Default {role} is": verdict}
        hits = result["hits"].sum() if "hits" in result else 0
        row["Hits rated"] = f"{result['hit_ratings'].sum() / hits:.2f}" if hits else None
        lists = lists_in(result) if "item_1" in result else result.get("items")
        rows.append(row | {"Items": None if lists is None else len(np.unique(lists[eval_set.users.lengths > 0]))})
    print_markdown(f"{name}: {len(train):,} ratings, {len(test):,} held out", rows)
    if with_myfm:
        print(f"\n`bayes-mf` fits all five columns in {ours:.1f} s; myFM fits one in {theirs:.1f} s.")


def weights(trained: Trained) -> None:
    ranker, aspects, held = (
        trained.manifest.champions["ranker"],
        trained.manifest.aspects,
        trained.eval_set.held.ratings,
    )
    lists, rows = {}, []
    for given in (None, "aroma=2", "aroma=2,palate=2", "appearance=2,taste=2"):
        results = trained.results(ranker, replace(trained.eval_set, target=Target.of(given, "half", aspects)))
        lists[given] = lists_in(results)
        hits = held.ratings[(lists[given][held.rows] == held.items[:, None]).any(axis=1)]
        rows.append(
            {
                "Weights": given or "none",
                "nDCG@10, on the overall rating": float(np.nanmean(results["ndcg"])),
                "Hits' aroma less their other aspects": float((hits[:, 1] - hits[:, 2:].mean(axis=1)).mean()),
                "Entries not in the row above's lists": f"{1 - list_overlap(*list(lists.values())[-2:]):.0%}"
                if given
                else None,
            }
        )
    print_markdown(f"Weights on BeerAdvocate, with `{ranker}`", rows)


def new_users(trained: Trained, store: Path, source: Path) -> None:
    """A tenth of the users are left out of training, and their ratings passed with the query."""
    ratings, whole = pd.read_parquet(source), trained.version
    rows = np.flatnonzero(trained.eval_set.user_ids < len(whole.users))[::10]
    eval_set, left_out = trained.eval_set, whole.users.array[trained.eval_set.user_ids[rows]]
    passed = ratings.iloc[:, 0].isin(left_out)
    tasteflow.train(ratings[~passed], store, quiet=True)
    recommender, held = tasteflow.Recommender.open(store), eval_set.held.take(rows)
    items = np.append(whole.items.array, "unknown")[held.ratings.items]
    errors = recommender.predict(left_out[held.ratings.rows], items, ratings=ratings[passed]) - held.truth
    listed = recommender.recommend(left_out, ratings=ratings[passed], reasons=False)["item"]
    quality = list_quality(whole.items.exact(listed).reshape(-1, 10), held, trained.manifest.scales[0])

    def trained_in(role: str, metric: str) -> float:
        results = trained.results(trained.manifest.champions[role])
        return summarise({name: values[rows] for name, values in results.items()}, ())[metric]

    table = [
        {"Users": "trained in", "RMSE": trained_in("rater", "rmse"), "nDCG@10": trained_in("ranker", "ndcg")},
        {
            "Users": "passed with the query",
            "RMSE": float(np.sqrt(np.mean(errors**2))),
            "nDCG@10": float(np.nanmean(quality["ndcg"])),
        },
    ]
    print_markdown(f"{len(rows):,} BeerAdvocate users left out of training", table)


def main() -> None:
    """Arguments pick what to print: next, events, sense, or a data set's name."""
    print(machine())
    with tempfile.TemporaryDirectory() as folder, prefect_session(Store(folder)):
        if not sys.argv[1:] or "next" in sys.argv:
            for name in next_period.DATA_SETS:
                next_period.replay(name, Path(folder) / "next" / name)
        if not sys.argv[1:] or "events" in sys.argv:
            events.check(Path(folder) / "events")
        if not sys.argv[1:] or "sense" in sys.argv:
            sense.check(Path(folder) / "sense")
        for name, (source, test) in DATA_SETS.items():
            if sys.argv[1:] and name not in sys.argv[1:]:
                continue
            trained = Trained(Path(folder) / name, real_data() / source, test and real_data() / test)
            against_peers(name, trained, with_myfm=bool(test))
            if test:
                weights(trained)
                new_users(trained, Path(folder) / "fewer", real_data() / source)


if __name__ == "__main__":
    main()
