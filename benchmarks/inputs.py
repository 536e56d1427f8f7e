"""The benchmarks' inputs. All but the first two are generated."""

from pathlib import Path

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
PUBLIC = {"100k": "ml-latest-small/ratings.csv", "real": "beeradvocate/train.parquet"}


def source(name: str) -> Path:
    if name in PUBLIC:
        return real_data() / PUBLIC[name]
    path = Path(__file__).parents[1] / "build" / f"generated-{name.replace(' ', '-')}.csv"
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        synthetic.generate(**GENERATED[name]).to_csv(path.with_suffix(".part"), index=False)
        path.with_suffix(".part").rename(path)
    return path
