"""The benchmarks' inputs. All but the first two are generated."""

from pathlib import Path

import duckdb

from benchmarks.common import real_data
from tasteflow.data import synthetic

FULL = synthetic.FULL_SHAPE
GENERATED = {
    "full": FULL,
    "180 MB": FULL | {"reviews": 2_120_000, "users": 45_000},
    "dense": {"reviews": 1_000_000, "users": 25_000, "items": 300},
    "sparse": {"reviews": 1_000_000, "users": 200_000, "items": 250_000},
    "ten times": FULL | {"reviews": 10 * FULL["reviews"], "users": 10 * FULL["users"]},
}
LARGEST = "100 million"
PUBLIC = {"100k": "ml-latest-small/ratings.csv", "real": "beeradvocate/train.parquet"}


def source(name: str) -> Path:
    if name in PUBLIC:
        return real_data() / PUBLIC[name]
    ending = "parquet" if name == LARGEST else "csv"
    path = Path(__file__).parents[1] / "build" / f"generated-{name.replace(' ', '-')}.{ending}"
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        draft = path.with_suffix(".part")
        if name == LARGEST:
            _copy_users(source("ten times"), 100_000_000, draft)
        else:
            synthetic.generate(**GENERATED[name]).to_csv(draft, index=False)
        draft.rename(path)
    return path


def _copy_users(original: Path, ratings: int, path: Path) -> None:
    """The generator needs too much memory for this many. So its users recur under new names, until there are enough."""
    query = """
        SELECT original.* REPLACE (review_profilename || '-' || copy AS review_profilename)
        FROM original, range(ceil($copies)::INTEGER) AS copies (copy)
        WHERE copy + hash(review_profilename) % 1000 / 1000 < $copies
    """
    with duckdb.connect() as database:
        database.execute("CREATE TABLE original AS FROM read_csv($path)", {"path": str(original)})
        copies = ratings / len(database.table("original"))
        database.sql(query, params={"copies": copies}).to_parquet(str(path))
