"""Reindex: dense IDs, the 1 to 5 scale and a fixed order. A version's identity rests on this artifact."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from tasteflow import sql
from tasteflow.data.histories import Histories
from tasteflow.data.scale import LOWEST, Scale
from tasteflow.kernels.arrays import Floats
from tasteflow.store.artifacts import Artifact, Facts, save_arrays, save_json
from tasteflow.tasks.runtime.stage import Stage

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


@Stage
def reindex(out: Path, ingested: Artifact) -> Facts:
    from tasteflow.tasks.runtime.database import attach_parquet, database_beside

    aspects, scales = ingested.facts["aspects"], [Scale(**scale) for scale in ingested.facts["scales"]]
    (out / "ids").mkdir()
    with database_beside(out) as (database, _):
        attach_parquet(database, "ratings", ingested.path / "ratings.parquet")
        for kind in ("user", "item"):
            database.execute(f"CREATE OR REPLACE VIEW mentions AS SELECT {kind}_id AS id FROM ratings")
            sql.create(database, f"{kind}s", "ids.sql")
            ids = database.table(f"{kind}s").fetchnumpy()
            save_json(out / "ids" / f"{kind}s.json", ids["id"].tolist())
            save_arrays(out / "hashes", {f"{kind}s": np.asarray(ids["hash"])})
        histories, times = dense_ratings(database, list(range(len(scales))), scales)
        n_items = len(database.table("items"))
    save_arrays(out / "all", histories.arrays())
    save_arrays(out, {"times": times, "counts": histories.item_counts(n_items)})
    return {"users": len(histories), "items": n_items, "aspects": aspects, "scales": ingested.facts["scales"]}


def dense_ratings(
    database: "DuckDBPyConnection", columns: Sequence[int | None], scales: Sequence[Scale]
) -> tuple[Histories, Floats]:
    """The given rating columns of `ratings`, by the dense IDs of `users` and `items`; and their times."""
    scaled = [
        f"({'NULL' if column is None else f'rating_{column}'} - {sql.number(scale.low)}) "
        f"/ {sql.number(scale.unit)} + {LOWEST} AS rating_{index}"
        for index, (column, scale) in enumerate(zip(columns, scales, strict=True))
    ]
    database.execute(f"CREATE VIEW scaled AS SELECT user_id, item_id, time, {', '.join(scaled)} FROM ratings")
    user, item, time, *ratings = database.execute(sql.text("reindex.sql")).fetchnumpy().values()
    histories = Histories.from_sorted(
        np.asarray(user), np.asarray(item), np.column_stack(ratings), len(database.table("users"))
    )
    return histories, np.ma.filled(time, np.nan)
