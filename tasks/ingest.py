"""Ingest: a file of ratings, cleaned and de-duplicated, with every row accounted for."""

import time
from dataclasses import asdict
from pathlib import Path

from tasteflow.tasks.stage import Stage

from tasteflow import sql
from tasteflow.config import ColumnConfig
from tasteflow.errors import InputError
from tasteflow.readers.sources import Source
from tasteflow.readers.table import load_tables
from tasteflow.store.artifacts import Facts, save_json


@Stage
def ingest(out: Path, source: Source, columns: ColumnConfig, trained: Facts | None = None) -> Facts:
    """A test file is read with the help of what was found in the `trained` one."""
    from tasteflow.tasks.database import database_beside

    from tasteflow.readers.items import items_in_ratings
    from tasteflow.readers.rejects import find_rejects, write_rejects
    from tasteflow.readers.reviews import read_reviews

    with database_beside(out) as (database, scratch):
        try:
            table = load_tables(database, source.files, "source", scratch)
        finally:
            source.require_unchanged()  # a file caught half written is no fault of its format
        reviews = read_reviews(database, table, columns, trained)
        rejects = find_rejects(database, table)
        accepted = len(database.sql("FROM cleaned WHERE reason IS NULL"))
        if not accepted:
            first = f" Line {rejects[0].line:,}, for one: {rejects[0].reason}." if rejects else ""
            raise InputError(f"{table.label} has no usable ratings.{first}")
        copy = f"COPY ({sql.text('dedupe.sql')}) TO $path (FORMAT parquet)"
        [(kept,)] = database.execute(copy, {"path": str(out / "ratings.parquet")}).fetchall()
        [(newest, *filled)] = database.execute(sql.text("freshness.sql"), {"now": time.time()}).fetchall()
        roles = reviews.roles
        described = items_in_ratings(database, table, roles) if roles else {}
    write_rejects(out / "rejects.csv", rejects)
    save_json(out / "items.json", described)
    return {
        "rows": accepted + len(rejects),
        "rejected": len(rejects),
        "duplicates": accepted - kept,
        "ratings": kept,
        "newest": newest,
        "filled": dict(zip(["overall", *reviews.aspects], filled, strict=True)),
        "columns": roles and asdict(roles),
        "aspects": reviews.aspects,
        "scales": [asdict(scale) for scale in reviews.scales],
    }
