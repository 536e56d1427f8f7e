"""Split: the sides that models are fitted and measured on.

    trial + validation = train        train + holdout = served = every rating

With a test file, its ratings are the holdout, and its pairs are left out of all the other sides.
"""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from tasteflow import sql
from tasteflow.config.schema import SplitConfig
from tasteflow.data.histories import Histories
from tasteflow.data.scale import Scale
from tasteflow.errors import InputError
from tasteflow.store.artifacts import Artifact, Facts, save_arrays
from tasteflow.tasks.reindex import dense_ratings
from tasteflow.tasks.runtime.stage import Stage

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_QUERIES = {"hash": "split.sql", "time": "split_by_time.sql"}
_TRIAL, _VALIDATION, _HOLDOUT = range(3)


@Stage
def split(out: Path, rows: Artifact, settings: SplitConfig, test: Artifact | None) -> Facts:
    import pyarrow as pa

    from tasteflow.tasks.runtime.database import database_beside

    contents = rows.open()
    histories = Histories.stored(contents.arrays("all"))
    with database_beside(out) as (database, _):
        for kind in ("users", "items"):
            ids = contents.json(f"ids/{kind}")
            database.register(f"known_{kind}", pa.table({"id": ids, "dense": np.arange(len(ids))}))
        pairs = {
            "position": np.arange(len(histories.items)),
            "user_id": pa.DictionaryArray.from_arrays(histories.rows, contents.json("ids/users")),
            "item_id": pa.DictionaryArray.from_arrays(histories.items, contents.json("ids/items")),
        }
        if settings.by == "time":
            pairs["time"] = contents.array("times")
            if missing := np.isnan(pairs["time"]).sum():
                raise InputError(f"A split by time needs a time on every rating, and {missing:,} have none.")
        database.register("pairs", pa.table(pairs))
        shares = {"holdout": 0.0 if test else settings.holdout, "validation": settings.validation}
        side = np.array(database.execute(sql.text(_QUERIES[settings.by]), shares).fetchnumpy()["side"])
        holdout = _test_ratings(database, test, rows) if test else histories.where(side == _HOLDOUT)
    if test:
        side[np.isin(histories.pairs.keys, holdout.pairs.keys)] = _HOLDOUT
    sides = {
        "trial": histories.where(side == _TRIAL),
        "validation": histories.where(side == _VALIDATION),
        "train": histories.where(side != _HOLDOUT),
        "holdout": holdout,
    }
    sides["served"] = sides["train"] if test else histories
    for name, ratings in sides.items():
        save_arrays(out / name, ratings.arrays())
    return {name: len(ratings.items) for name, ratings in sides.items()}


def _test_ratings(database: "DuckDBPyConnection", test: Artifact, rows: Artifact) -> Histories:
    """Users who are only in the test file get rows after the known ones."""
    from tasteflow.tasks.runtime.database import attach_parquet

    attach_parquet(database, "ratings", test.path / "ratings.parquet")
    sql.create(database, "users", "test_users.sql")
    database.execute("CREATE VIEW items AS FROM known_items")
    theirs = {aspect: column for column, aspect in enumerate(test.facts["aspects"], 1)}
    columns = [0, *(theirs.get(aspect) for aspect in rows.facts["aspects"])]
    return dense_ratings(database, columns, [Scale(**scale) for scale in rows.facts["scales"]])[0]
