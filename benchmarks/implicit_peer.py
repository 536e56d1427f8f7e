"""The quickest way from a file of ratings to every user's top 10: a script around implicit's ALS.

It checks nothing and measures nothing, and imports nothing of tasteflow.
"""

import json
import sys

import numpy as np
import pandas as pd
from implicit.als import AlternatingLeastSquares
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_limits


def main(source: str, out: str, settings: str) -> None:
    ratings = pd.read_parquet(source)
    (users, user_ids), (items, item_ids) = (pd.factorize(ratings.iloc[:, at]) for at in (0, 1))
    rated = csr_matrix((np.ones(len(ratings), np.float32), (users, items)))
    with threadpool_limits(1, "blas"):
        model = AlternatingLeastSquares(random_state=0, **json.loads(settings))
        model.fit(rated, show_progress=False)
        lists = model.recommend(np.arange(len(user_ids)), rated, N=10)[0]
    ranks = np.tile(np.arange(1, 11), len(user_ids))
    pd.DataFrame({"user": user_ids.repeat(10), "rank": ranks, "item": item_ids[lists.ravel()]}).to_parquet(out)


if __name__ == "__main__":
    main(*sys.argv[1:])
