"""A source of ratings, cleaned and de-duplicated into a folder, with every row accounted for."""

import time
from dataclasses import asdict
from pathlib import Path

from duckdb import DuckDBPyConnection

from tasteflow import sql
from tasteflow.config.schema import ColumnConfig
from tasteflow.io.columns.items import items_in_ratings
from tasteflow.io.columns.reviews import read_reviews
from tasteflow.io.formats.loading import load_tables
from tasteflow.io.rejects import UNRATED, find_rejects, require_usable, write_rejects
from tasteflow.io.sources.fetching import Source
from tasteflow.store.artifacts import Facts, save_json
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
        table = load_tables(database, source.files, scratch, sheet=columns.sheet)
    finally:
        source.require_unchanged()  # a file caught half written is no fault of its format
    table.require_rows(database)
    reviews = read_reviews(database, table, columns, trained)
    dropped = _drop_rows_of(database, forgotten) if forgotten else []
    rejects, skipped = find_rejects(database, table), table.notes
    if forgotten:  # a row that cannot be read may be theirs, so none is quoted
        rejects = [reject._replace(text=_WITHHELD) for reject in rejects]
        skipped = [note.partition(": ")[0] for note in skipped]
    source.require_unchanged()
    accepted = len(database.sql("FROM cleaned WHERE reason IS NULL"))
    require_usable(table.label, accepted, rejects, columns.max_rejected)

    def save(name: str, file: str) -> int:
        copy = f"COPY ({sql.text(name)}) TO $path (FORMAT parquet, DICTIONARY_SIZE_LIMIT 1000)"
        return int(database.execute(copy, {"path": str(out / file)}).fetchall()[0][0])

    kept = save("dedupe.sql", "ratings.parquet")
    seen = database.execute(sql.text("seen.sql")).fetchall() if rejects else []
    [(newest, *filled)] = database.execute(sql.text("freshness.sql"), {"now": time.time()}).fetchall()
    roles = reviews.roles
    if roles and dropped:  # items are described from the source's own cells
        database.execute(f"DELETE FROM {table.name} WHERE rowid IN (SELECT unnest($records))", {"records": dropped})
    save_json(out / "items.json", items_in_ratings(database, table, roles, reviews.item_id) if roles else {})
    save_json(out / "seen.json", seen)
    write_rejects(out / "rejects.csv", rejects)
    return {
        "rows": accepted + len(rejects),
        "rejected": len(rejects),
        "duplicates": accepted - kept,
        "ratings": kept,
        "unrated": sum(reject.reason == UNRATED for reject in rejects),
        "forgotten": len(dropped),
        "newest": newest,
        "filled": dict(zip(["overall", *reviews.aspects], filled, strict=True)),
        "columns": roles and asdict(roles),
        "aspects": reviews.aspects,
        "scales": [asdict(scale) for scale in reviews.scales],
        "missing": reviews.missing,
        "notes": skipped + reviews.notes,
    }


def _drop_rows_of(database: DuckDBPyConnection, forgotten: Forgotten) -> list[int]:
    """Returns their records."""
    users = database.sql("SELECT DISTINCT user_id FROM cleaned WHERE user_id IS NOT NULL").fetchnumpy()["user_id"]
    delete = "DELETE FROM cleaned WHERE user_id IN (SELECT unnest($users::VARCHAR[])) RETURNING record"
    return [record for (record,) in database.execute(delete, {"users": forgotten.among(users)}).fetchall()]
