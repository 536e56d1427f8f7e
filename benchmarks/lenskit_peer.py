"""LensKit's side of the benchmarks. It runs in LensKit's environment, and imports nothing of tasteflow."""

import json
import resource
import sys
import time

import pandas as pd
from lenskit import batch, topn_pipeline
from lenskit.als import BiasedMFScorer
from lenskit.data import ItemListCollection, from_interactions_df
from lenskit.knn import EASEScorer


def read(path: str) -> pd.DataFrame:
    frame = pd.read_parquet(path).drop(columns="beer_name", errors="ignore").iloc[:, :3]
    return frame.set_axis(["user_id", "item_id", "rating"], axis=1)


def peak() -> int:
    """Of the whole process, imports included."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


def predict(train: str, test: str, out: str, epochs: str = "10") -> None:
    """Saves BiasedMF's rating for each test row, and prints how long the fit took."""
    ratings, wanted = read(train), read(test)
    for _ in range(2):  # the first fit pays for PyTorch's start
        started = time.perf_counter()
        pipeline = topn_pipeline(BiasedMFScorer(epochs=int(epochs)), predicts_ratings=True)
        pipeline.train(from_interactions_df(ratings))
        seconds = time.perf_counter() - started
    pairs = ItemListCollection.from_df(wanted[["user_id", "item_id"]].drop_duplicates(), "user_id")
    found = batch.predict(pipeline, pairs, n_jobs=1).to_df()[["user_id", "item_id", "score"]]
    wanted.merge(found, how="left", on=["user_id", "item_id"])[["score"]].to_parquet(out)
    print(json.dumps({"seconds": seconds, "peak_bytes": peak()}))


def ease(train: str, out: str, penalty: str) -> None:
    """From a file to every user's top 10."""
    data = from_interactions_df(read(train))
    pipeline = topn_pipeline(EASEScorer(regularization=float(penalty)))
    pipeline.train(data)
    found = batch.recommend(pipeline, data.users.ids(), 10).to_df()
    found.rename(columns={"user_id": "user", "item_id": "item"})[["user", "rank", "item"]].to_parquet(out)


if __name__ == "__main__":
    {"predict": predict, "ease": ease}[sys.argv[1]](*sys.argv[2:])
