"""A source of ratings or events, cleaned and de-duplicated into a folder, with every row accounted for."""

import time
from dataclasses import asdict
from pathlib import Path

from duckdb import DuckDBPyConnection

from tasteflow import sql
from tasteflow.config.schema import ColumnConfig
from tasteflow.errors import InputError, quoted
from tasteflow.io.columns.items import items_in_ratings
from tasteflow.io.columns.reviews import read_reviews
from tasteflow.io.formats.loading import load_tables
from tasteflow.io.rejects import UNRATED, find_rejects, require_usable, write_rejects
from tasteflow.io.sources.fetching import Source
from tasteflow.store.artifacts import Facts
from tasteflow.store.files import save_json
from tasteflow.store.forgotten import Forgotten

_WITHHELD = "(withheld)"


def ingest_into(
    out: Path,
    database: DuckDBPyConnection,
    scratch: Path,
    source: Source,
    columns: ColumnConfig,
    trained: Facts | None = None,
    forgotten: Forgotten | None = None,
) -> Facts:
    try:
        table = load_tables(database, source.files, scratch, sheet=columns.sheet, partitions=source.partitions)
    finally:
        source.require_unchanged()  # a file caught half written is no fault of its format
    table.require_rows(database)
    reviews = read_reviews(database, table, columns, trained)
    dropped = _drop_rows_of(database, forgotten) if forgotten else 0
    are_events = reviews.feedback == "events"
    guests, returns = (_drop(database, reason) if are_events else 0 for reason in ("guest", "return"))
    rejects, skipped = find_rejects(database, table), table.notes
    if forgotten:  # a row that cannot be read may be theirs, so none is quoted
        rejects = [reject._replace(text=_WITHHELD) for reject in rejects]
        skipped = [note.partition(": ")[0] for note in skipped]
    source.require_unchanged()
    accepted = len(database.sql("FROM cleaned WHERE reason IS NULL"))
    if not accepted and not rejects and guests + returns:
        raise InputError(
            f"{table.label} has no events to learn from: {guests:,} rows have no user, and {returns:,} are returns."
        )
    require_usable(table.label, accepted, rejects, columns.max_rejected, reviews.commonest_text)

    query = sql.text("events.sql" if are_events else "dedupe.sql")
    copy = f"COPY ({query}) TO $path (FORMAT parquet, DICTIONARY_SIZE_LIMIT 1000)"
    [(kept,)] = database.execute(copy, {"path": str(out / "ratings.parquet")}).fetchall()
    if are_events:
        kept = len(database.sql(query).select("user_id, item_id").distinct())
    seen = database.execute(sql.text("seen.sql")).fetchall() if rejects else []
    [(newest, *filled)] = database.execute(sql.text("freshness.sql"), {"now": time.time()}).fetchall()
    roles = reviews.roles
    if roles and (dropped or guests or returns):  # items are described from the source's own cells
        database.execute(f"DELETE FROM {table.name} WHERE rowid NOT IN (SELECT record FROM cleaned)")
    described, unused = items_in_ratings(database, table, roles, reviews.item_id) if roles else ({}, [])
    skipped = skipped + [f"These columns were not used: {quoted(unused, len(unused))}."] * bool(unused)
    save_json(out / "items.json", described)
    save_json(out / "seen.json", seen)
    write_rejects(out / "rejects.csv", rejects)
    return {
        "feedback": reviews.feedback,
        **(
            {"events": accepted, "guests": guests, "returns": returns, "doubtful": reviews.doubtful}
            if are_events
            else {}
        ),
        "rows": accepted + len(rejects) + guests + returns,
        "rejected": len(rejects),
        "duplicates": accepted - kept,
        "ratings": kept,
        "unrated": sum(reject.reason == UNRATED for reject in rejects),
        "forgotten": dropped,
        "newest": newest,
        "filled": dict(zip(["overall", *reviews.aspects], filled, strict=True)),
        "columns": roles and {role: header for role, header in asdict(roles).items() if header or role != "count"},
        "unused": unused,
        "aspects": reviews.aspects,
        "scales": [asdict(scale) for scale in reviews.scales],
        "missing": reviews.missing,
        "date_order": reviews.date_order,
        "time_zone": columns.time_zone,
        "notes": skipped + reviews.notes,
    }


def _drop(database: DuckDBPyConnection, reason: str) -> int:
    return int(database.execute("DELETE FROM cleaned WHERE reason = $reason", {"reason": reason}).fetchall()[0][0])


def _drop_rows_of(database: DuckDBPyConnection, forgotten: Forgotten) -> int:
    users = database.sql("SELECT DISTINCT user_id FROM cleaned WHERE user_id IS NOT NULL").fetchnumpy()["user_id"]
    delete = "DELETE FROM cleaned WHERE user_id IN (SELECT unnest($users::VARCHAR[]))"
    return int(database.execute(delete, {"users": forgotten.among(users)}).fetchall()[0][0])
