"""Ingest: a file of ratings, cleaned and de-duplicated, with every row accounted for."""

from dataclasses import asdict, dataclass
from pathlib import Path

from tasteflow.tasks.stage import Stage

from tasteflow import sql
from tasteflow.config import ColumnConfig
from tasteflow.errors import InputError
from tasteflow.readers.table import load_table, require_file
from tasteflow.store.artifacts import Facts, file_digest, save_json


@dataclass(frozen=True)
class Source:
    """A file, known by its contents."""

    path: Path
    digest: str

    @classmethod
    def at(cls, path: Path) -> "Source":
        require_file(path)
        return cls(path, file_digest(path))

    def require_unchanged(self) -> None:
        """What was read must be what the key was made from, or the cache would keep the wrong rows."""
        if Source.at(self.path) != self:
            raise InputError(f"{self.path} changed while it was being read. Train again once it is complete.")


@Stage
def ingest(out: Path, source: Source, columns: ColumnConfig, trained: Facts | None = None) -> Facts:
    """A test file is read with the help of what was found in the `trained` one."""
    from tasteflow.tasks.database import database_beside

    from tasteflow.readers.items import items_in_ratings
    from tasteflow.readers.rejects import find_rejects, write_rejects
    from tasteflow.readers.reviews import read_reviews

    with database_beside(out) as (database, scratch):
        table = load_table(database, source.path, "source", scratch)
        source.require_unchanged()
        reviews = read_reviews(database, table, columns, trained)
        rejects = find_rejects(database, table)
        accepted = len(database.sql("FROM cleaned WHERE reason IS NULL"))
        if not accepted:
            first = f" Line {rejects[0].line:,}, for one: {rejects[0].reason}." if rejects else ""
            raise InputError(f"{table.label} has no usable ratings.{first}")
        copy = f"COPY ({sql.text('dedupe.sql')}) TO $path (FORMAT parquet)"
        [(kept,)] = database.execute(copy, {"path": str(out / "ratings.parquet")}).fetchall()
        roles = reviews.roles
        described = items_in_ratings(database, table, roles) if roles else {}
    write_rejects(out / "rejects.csv", rejects)
    save_json(out / "items.json", described)
    return {
        "rows": accepted + len(rejects),
        "rejected": len(rejects),
        "duplicates": accepted - kept,
        "ratings": kept,
        "columns": roles and asdict(roles),
        "aspects": reviews.aspects,
        "scales": [asdict(scale) for scale in reviews.scales],
    }
