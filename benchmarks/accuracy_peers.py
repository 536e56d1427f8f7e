"""Other libraries' ratings and lists, on the split that tasteflow made."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.linalg import inv
from scipy.sparse import csr_matrix

from benchmarks.common import LENSKIT_PYTHON, run_lenskit

Frame = pd.DataFrame
"""The columns user and item, as dense IDs, and rating."""

ALS_SETTINGS = ({}, {"factors": 8, "regularization": 3.0}, {"factors": 32, "regularization": 30.0, "alpha": 3.0})
EASE_PENALTIES = (1, 5, 20, 100, 500, 2000, 10_000)


def ratings(train: Frame, test: Frame) -> Iterator[tuple[str, np.ndarray]]:
    import surprise

    scale = train["rating"].min(), train["rating"].max()
    data = surprise.Dataset.load_from_df(train, surprise.Reader(rating_scale=scale)).build_full_trainset()
    algorithms = {
        "Surprise SVD": surprise.SVD(random_state=0),
        "Surprise KNNBaseline": surprise.KNNBaseline(
            sim_options={"name": "pearson_baseline", "user_based": False}, verbose=False
        ),
    }
    for name, algorithm in algorithms.items():
        algorithm.fit(data)
        yield name, np.array([algorithm.predict(*pair).est for pair in zip(test["user"], test["item"], strict=True)])
    if LENSKIT_PYTHON.exists():
        with tempfile.TemporaryDirectory() as folder:
            files = [Path(folder) / name for name in ("train", "test", "out")]
            train.to_parquet(files[0])
            test.to_parquet(files[1])
            run_lenskit("predict", *files)
            yield "LensKit BiasedMF", pd.read_parquet(files[2])["score"].fillna(train["rating"].mean()).to_numpy()


def myfm(train: Frame, test: Frame) -> np.ndarray:
    """Bayesian factorisation with 10 factors and 100 sweeps."""
    from myfm import MyFMRegressor

    users, items = (max(train[column].max(), test[column].max()) + 1 for column in ("user", "item"))

    def one_hot(frame: Frame) -> csr_matrix:
        columns = np.column_stack([frame["user"], frame["item"] + users]).ravel()
        return csr_matrix(
            (np.ones(len(columns)), columns, np.arange(0, len(columns) + 1, 2)), (len(frame), users + items)
        )

    model = MyFMRegressor(rank=10, random_seed=0)
    model.fit(one_hot(train), train["rating"].to_numpy(float), group_shapes=[users, items], n_iter=100)
    return model.predict(one_hot(test))


def who_rated_what(train: Frame, shape: tuple[int, int]) -> csr_matrix:
    return csr_matrix((np.ones(len(train), np.float32), (train["user"], train["item"])), shape)


def als_lists(rated: csr_matrix, users: np.ndarray, settings: dict[str, float]) -> np.ndarray:
    from implicit.als import AlternatingLeastSquares
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1, "blas"):
        model = AlternatingLeastSquares(random_state=0, **settings)
        model.fit(rated, show_progress=False)
        return model.recommend(users, rated[users], N=10)[0]


def ease_lists(rated: csr_matrix, users: np.ndarray, penalty: float) -> np.ndarray:
    """Steck's closed form (2019), over every item: with P the inverse of X'X + penalty·I, B = I − P / diag(P)."""
    gram = (rated.T @ rated).toarray(order="F")
    gram[np.diag_indices_from(gram)] += penalty
    weights = inv(gram, overwrite_a=True, assume_a="pos")
    weights /= -weights.diagonal()
    np.fill_diagonal(weights, 0)
    weights, lists = np.ascontiguousarray(weights), []
    for theirs in (rated[block] for block in np.array_split(users, 1 + len(users) // 2_000)):
        scores = theirs @ weights
        scores[theirs.nonzero()] = -np.inf
        best = np.sort(np.argpartition(-scores, 10)[:, :10])
        lists.append(np.take_along_axis(best, np.argsort(-np.take_along_axis(scores, best, 1), kind="stable"), 1))
    return np.concatenate(lists)


def lenskit_ease_lists(train: Frame, users: np.ndarray, penalty: float) -> np.ndarray:
    """A user whom LensKit has not seen gets no list from it, which is a row of −1."""
    with tempfile.TemporaryDirectory() as folder:
        source, out = Path(folder) / "train", Path(folder) / "out"
        train.to_parquet(source)
        run_lenskit("ease", source, out, penalty)
        lists = pd.read_parquet(out).pivot(index="user", columns="rank", values="item")
    return lists.reindex(users).fillna(-1).to_numpy(int)
