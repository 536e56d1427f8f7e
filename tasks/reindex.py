"""Reindex: dense IDs, the 1 to 5 scale and a fixed order. A version's identity rests on this artifact.

`all` has an entry for each user and item. If there are events, `log` has one for each row.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from tasteflow import sql
from tasteflow.data.feedback import EVENT_RATING
from tasteflow.data.histories import Histories
from tasteflow.data.scale import LOWEST, Scale
from tasteflow.kernels import partitions
from tasteflow.kernels.arrays import Arrays
from tasteflow.store.artifacts import Artifact, Facts
from tasteflow.store.contents import save_arrays
from tasteflow.store.files import save_json
from tasteflow.tasks.runtime.stage import Stage

if TYPE_CHECKING:
    import pyarrow as pa
    from duckdb import DuckDBPyConnection


@Stage
def reindex(out: Path, ingested: Sequence[Artifact], catalogued: Artifact) -> Facts:
    """The first source gives the aspects and the scales. Every `catalogued` item gets an ID, rated or not."""
    import pyarrow as pa

    from tasteflow.tasks.runtime.database import database_beside

    about = {name: ingested[0].facts[name] for name in ("aspects", "scales")}
    (out / "ids").mkdir()
    with database_beside(out) as (database, _):
        attach_feedback(database, ingested, about)
        database.register("catalogued", pa.table({"id": pa.array(catalogued.open().json("items"), pa.string())}))
        for kind, more in (("user", ""), ("item", "UNION ALL FROM catalogued")):
            database.execute(f"CREATE OR REPLACE VIEW mentions AS SELECT {kind}_id AS id FROM scaled {more}")
            sql.create(database, f"{kind}s", "ids.sql")
            ids = database.table(f"{kind}s").fetchnumpy()
            save_json(out / "ids" / f"{kind}s.json", ids["id"].tolist())
            save_arrays(out / "hashes", {f"{kind}s": np.asarray(ids["hash"])})
        log = dense_feedback(database)
        listed = database.sql("SELECT id IN (FROM catalogued) AS listed FROM items ORDER BY dense").fetchnumpy()[
            "listed"
        ]
    histories = log.merged()
    counts = histories.item_counts(len(listed))
    save_arrays(out / "all", replace(histories, times=None, last_times=None, occasions=None).arrays())
    save_arrays(out / "catalogued", {"items": np.asarray(listed, np.bool_)})
    save_arrays(out, {"times": histories.known_times, "counts": counts})
    if log.events is not None:
        save_arrays(out / "log", log.arrays())
        save_arrays(out, {"last_times": histories.arrays()["last_times"]})
    kinds = sorted({each.facts["feedback"] for each in ingested})
    return {"users": len(histories), "items": len(counts), "new": int((counts == 0).sum()), "kinds": kinds, **about}


def attach_feedback(database: "DuckDBPyConnection", ingested: Sequence[Artifact], about: Facts) -> None:
    """As the view `scaled`, with the aspects and scales that `about` names."""
    from tasteflow.tasks.runtime.database import attach_parquet

    selects, scales = [], [Scale(**scale) for scale in about["scales"]]
    for number, each in enumerate(ingested):
        attach_parquet(database, f"ingested_{number}", each.path / "ratings.parquet")
        theirs = {aspect: f"rating_{column}" for column, aspect in enumerate([None, *each.facts["aspects"]])}
        count, ratings = "count", [sql.number(EVENT_RATING)] * len(scales)
        if each.facts["feedback"] == "ratings":
            count = "0::DOUBLE"
            ratings = [
                f"({theirs.get(aspect, 'NULL')} - {sql.number(scale.low)}) / {sql.number(scale.unit)} + {LOWEST}"
                for aspect, scale in zip([None, *about["aspects"]], scales, strict=True)
            ]
        named = ", ".join(f"{rating} AS rating_{column}" for column, rating in enumerate(ratings))
        selects.append(f"SELECT user_id, item_id, time, {count} AS count, {named} FROM ingested_{number}")
    database.execute(f"CREATE VIEW scaled AS {' UNION ALL '.join(selects)}")


def dense_feedback(database: "DuckDBPyConnection") -> Histories:
    """Every row of `scaled`, by the dense IDs of `users` and `items`."""

    def as_arrays(rows: "pa.RecordBatch") -> Arrays:
        user, item, time, count, *ratings = (column.to_numpy(zero_copy_only=False) for column in rows.columns)
        return {"user": user, "item": item, "time": time, "count": count, "ratings": np.column_stack(ratings)}

    n_users = len(database.table("users"))
    batches = database.sql(sql.text("reindex.sql")).to_arrow_reader(partitions.RATINGS_PER_PARTITION)
    user, item, time, count, ratings = partitions.joined(map(as_arrays, batches)).values()
    log = Histories.from_sorted(user, item, ratings, n_users)
    return replace(log, times=time, events=count if count.any() else None)
