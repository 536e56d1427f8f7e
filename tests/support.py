"""Small builders that several test files share."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
from hypothesis import strategies as st
from tasteflow.tasks.cluster import computing
from tasteflow.tasks.compute import Compute
from tasteflow.tasks.fit.data import FitData, scramble
from tasteflow.tasks.fit.dispatch import fit_arrays

from tasteflow.histories import Histories, Pairs
from tasteflow.models.base import all_scores as score_all  # noqa: F401
from tasteflow.models.families import FAMILIES, Entry
from tasteflow.ranking import by_popularity, rank
from tasteflow.scale import Scale
from tasteflow.weights import Target

USER, ITEM, OVERALL = "review_profilename", "beer_beerid", "review_overall"


def histories_of(dense):
    """From users × items × columns, with NaN for unrated."""
    users, items = np.nonzero(~np.isnan(dense[:, :, 0]))
    return Histories.from_sorted(users, items, dense[users, items], len(dense))


def overall(n_columns):
    return Target.of(None, "half", ["aspect"] * (n_columns - 1))


def fit_data(dense, seed=0, scale=None):
    histories = histories_of(dense)
    user_hashes, item_hashes = (
        scramble(np.arange(size, dtype=np.uint64) + np.uint64(size)) for size in dense.shape[:2]
    )
    mix = overall(dense.shape[2]).mix
    return FitData(histories, histories.ratings[:, 0], mix, scale or Scale(1, 5), user_hashes, item_hashes, seed)


def fitted(family, data, workers=2, **settings):
    """Settings that a run would adapt take their starting values."""
    entry = Entry(family, FAMILIES[family].settings(**settings)).started(len(data.histories.items))
    parts = {part: fitted(part, data, workers) for part in entry.settings.parts}
    with computing(Compute(workers)):
        return entry.open(fit_arrays(entry, data), data.n_items, parts)


def all_pairs(users, n_items):
    return Pairs(np.arange(len(users) + 1) * n_items, np.tile(np.arange(n_items), len(users)))


def predict_all(model, users):
    """Users × items × columns."""
    return model.predict(users, all_pairs(users, model.n_items)).reshape(len(users), model.n_items, -1)


def top(model, data, n=10, target=None, users=None):
    scorer = model.mix(target or overall(data.histories.ratings.shape[1]))
    return rank(scorer, users or data.histories, n, by_popularity(data.item_counts))


def random_ratings(seed, n_users, n_items, n_columns=1, density=0.5):
    random = np.random.default_rng(seed)
    dense = random.integers(2, 11, (n_users, n_items, n_columns)) / 2
    dense[random.random((n_users, n_items)) >= density] = np.nan
    return dense


def planted_ratings(seed=0, n_users=240, n_items=300, n_columns=3):
    """Two camps of users, who mostly try, and like, their own half of the items. Returns (seen, unseen)."""
    random = np.random.default_rng(seed)
    own = (np.arange(n_users) % 2)[:, None] == (np.arange(n_items) % 2)
    shared = 2.4 + 1.2 * own + random.normal(0, 0.3, n_items) + random.normal(0, 0.2, (n_users, 1))
    dense = shared[:, :, None] + random.normal(0, 0.3, (n_items, n_columns))
    dense = (dense + random.normal(0, 0.3, dense.shape)).clip(1, 5)
    tried = random.random(own.shape) < np.where(own, 0.5, 0.2) * random.uniform(0.2, 1, n_items)
    hidden = random.random(own.shape) < 0.2
    return tuple(np.where((tried & side)[:, :, None], dense, np.nan) for side in (~hidden, hidden))


def long_tailed(seed, n_users=60, n_items=400, n_columns=1):
    """A few heavy users and popular items, and many that have hardly any ratings."""
    random = np.random.default_rng(seed)
    chance = np.outer(random.lognormal(0, 1, n_users), random.lognormal(-3.5, 1.5, n_items))
    ratings = random_ratings(seed, n_users, n_items, n_columns, density=1)
    return np.where((random.random(chance.shape) < chance)[:, :, None], ratings, np.nan)


rating_tables = st.builds(
    random_ratings,
    seed=st.integers(0, 10**6),
    n_users=st.integers(1, 14),
    n_items=st.integers(1, 14),
    n_columns=st.sampled_from([1, 3]),
    density=st.sampled_from([0.1, 0.5, 1.0]),
)


def computed(summary):
    return {stage["name"] for stage in summary["stages"] if not stage["cached"]}


def checksums(store, stage):
    """Of the files that a stage of the current version holds."""
    from tasteflow.store.versions import Store

    opened = Store(store)
    index = json.loads((opened.artifact(opened.manifest(), stage).root / "artifact.json").read_text())
    return {name: record["sha256"] for name, record in index["files"].items()}


def server_environment(server):
    return server.settings


def everything_recorded(server, store):
    """The bytes of every file in a store, and in a Prefect server's home."""
    from tasteflow.deployments.records import flush_events

    flush_events()
    return b"".join(
        file.read_bytes() for root in (server.log.parent, Path(store)) for file in root.rglob("*") if file.is_file()
    )


def run_command(*arguments, env=None, python=()):
    command = [sys.executable, *python, "-m", "tasteflow", *map(str, arguments)]
    return subprocess.run(command, env=os.environ | (env or {}), capture_output=True, text=True, check=False)


def write(name, text, encoding="utf-8"):
    path = Path(name).absolute()
    path.write_bytes(text.encode(encoding))
    return path
