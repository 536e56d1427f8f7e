"""Split: the sides that models are fitted and measured on.

    trial + validation = train        train + holdout = served = every rating

With a test file, its ratings are the holdout, and its pairs are left out of all the other sides.
Events are split row by row, so a side knows only the purchases that it holds; and none is left out for a test file.
In a backtest, the sides are made of the ratings up to some time, and `next` holds the period after it.
"""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from tasteflow import sql
from tasteflow.config.schema import SplitConfig
from tasteflow.data.histories import Histories, Partition
from tasteflow.data.times import believable, latest, parse_duration, trend
from tasteflow.errors import InputError
from tasteflow.evaluation.splitting import Split, choose_split, cuts_in_time
from tasteflow.kernels.arrays import Ints, find_sorted
from tasteflow.kernels.partitions import concatenated
from tasteflow.store.artifacts import Artifact, Facts
from tasteflow.store.contents import save_arrays
from tasteflow.tasks.reindex import attach_feedback, dense_feedback
from tasteflow.tasks.runtime.stage import Stage

if TYPE_CHECKING:
    import pyarrow as pa
    from duckdb import DuckDBPyConnection

_QUERIES = {"hash": "split.sql", "time": "split_by_time.sql", "last": "split_by_last.sql"}
_TRIAL, _VALIDATION, _HOLDOUT = range(3)
_FITTED_ON = ("trial", "train", "served")


@Stage
def split(
    out: Path,
    rows: Artifact,
    settings: SplitConfig,
    test: Artifact | None,
    newest: float | None,
    replayed: tuple[float, float] | None = None,
) -> Facts:
    """A time after `newest` is in the future. `replayed` is the start and the end of a backtest's period."""
    import pyarrow as pa

    from tasteflow.tasks.runtime.database import database_beside

    contents, later = rows.open(), {}
    log = contents.arrays("log") or contents.arrays("all") | {"times": contents.array("times")}
    times = log["times"]
    if settings.by == "time" and (missing := np.isnan(times).sum()):
        raise InputError(f"A split by time needs a time on every rating, and {missing:,} have none.")
    histories = replace(Histories.stored(log), times=believable(times, newest))
    doubted = int(np.isnan(histories.known_times).sum())
    if replayed:
        known = ~(histories.known_times > replayed[0])
        later["next"] = histories.where(~known & (histories.known_times <= replayed[1]))
        histories = histories.where(known)
    with database_beside(out) as (database, _):
        ids = {kind: pa.array(contents.json(f"ids/{kind}"), pa.large_string()) for kind in ("users", "items")}
        for kind, texts in ids.items():
            database.register(f"known_{kind}", pa.table({"id": texts, "dense": np.arange(len(texts))}))
        tested = _test_ratings(database, test, rows) if test else None
        period = parse_duration(settings.period) if settings.period else None
        chosen = choose_split(histories, settings.by, settings.holdout, period, tested.times if tested else None)
        shares = {"holdout": 0.0 if test else settings.holdout, "validation": settings.validation}
        side = np.zeros(len(histories.items), np.uint8)
        # Ratings may end earlier than events, or have no times, so each kind is divided by itself.
        for part in filter(np.any, (histories.is_event, ~histories.is_event)):
            side[part] = _sides(database, histories if part.all() else histories.where(part), chosen, shares, ids)

    if not chosen.period:
        histories = replace(histories, times=None)
    if tested is not None:
        for users, numbers, entries in histories.partitions():
            is_tested = find_sorted(tested.block(numbers).pairs.keys, users.pairs.keys)[1]
            side[entries][is_tested & ~users.is_event] = _HOLDOUT

    def save(name: str, ratings: Histories) -> int:
        return _save_side(out / name, ratings, rows.facts["items"], chosen.period)

    # One at a time, as each may be nearly as large as the whole.
    sizes = {"trial": save("trial", histories.where(side == _TRIAL))}
    sizes["validation"] = save("validation", histories.where(side == _VALIDATION))
    sizes["train"] = save("train", histories.where(side != _HOLDOUT))
    sizes["served"] = save("served", histories.where(side != _HOLDOUT) if test else histories)
    if tested is None:
        sizes["holdout"] = save("holdout", histories.where(side == _HOLDOUT))
    else:
        save_arrays(out / "holdout", replace(tested, times=None).arrays())
        sizes["holdout"] = len(tested.items)
    sizes |= {name: save(name, ratings) for name, ratings in later.items()}
    span = None
    if chosen.by == "time" and chosen.period and not test:
        cuts = cuts_in_time(histories.known_times, chosen.period, **shares)
        span = latest(histories.known_times) - cuts["holdout_after"]
    return sizes | {
        "of": " and ".join(reversed(rows.facts["kinds"])),
        "by": chosen.by,
        "why": chosen.why,
        "doubted_times": doubted,
        "period_seconds": chosen.period,
        "holdout_seconds": span if span is not None and np.isfinite(span) else None,
    }


def _save_side(folder: Path, ratings: Histories, n_items: int, period: float | None) -> int:
    save_arrays(folder, (merged := ratings.merged()).arrays())
    if folder.name in _FITTED_ON:
        save_arrays(folder, {"counts": merged.item_counts(n_items)})
    if folder.name in _FITTED_ON and period:
        save_arrays(folder, {"trend": trend(merged, n_items, period)})
        if ratings.events is not None:
            save_arrays(folder / "log", ratings.arrays())
    return len(ratings.items)


def _sides(
    database: "DuckDBPyConnection", rows: Histories, chosen: Split, shares: dict[str, float], ids: dict[str, "pa.Array"]
) -> Ints:
    import pyarrow as pa

    by = chosen.by if 2 * np.isnan(rows.known_times).sum() < len(rows.items) else "hash"
    if by == "time" and chosen.period:
        shares = cuts_in_time(rows.known_times, chosen.period, **shares)
    elif by == "last":
        shares = {name: int(share > 0) for name, share in shares.items()}

    def sides_of(part: Partition) -> Ints:
        users = part.users
        pairs: dict[str, Any] = {"position": np.arange(len(users.items))}
        if by == "hash":
            pairs["user_id"] = pa.DictionaryArray.from_arrays(users.rows, ids["users"][part.rows])
            pairs["item_id"] = pa.DictionaryArray.from_arrays(users.items, ids["items"])
        else:
            pairs |= {"user": users.rows, "time": users.known_times}
        database.register("pairs", pa.table(pairs))
        return np.asarray(database.execute(sql.text(_QUERIES[by]), shares).fetchnumpy()["side"])

    return concatenated(map(sides_of, rows.partitions()))


def _test_ratings(database: "DuckDBPyConnection", test: Artifact, rows: Artifact) -> Histories:
    """Users who are only in the test file get rows after the known ones."""
    attach_feedback(database, [test], rows.facts)
    # Unknown items share one dense ID, so repeats are dropped while they can still be told apart.
    database.execute("CREATE TABLE ratings AS SELECT DISTINCT ON (user_id, item_id) * FROM scaled ORDER BY time, count")
    database.execute("CREATE OR REPLACE VIEW scaled AS FROM ratings; CREATE VIEW items AS FROM known_items")
    sql.create(database, "users", "test_users.sql")
    return dense_feedback(database)
