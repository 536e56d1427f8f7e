"""Small builders that several test files share."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from hypothesis import strategies as st

from tasteflow.testing.builders import random_ratings

USER, ITEM, OVERALL = "review_profilename", "beer_beerid", "review_overall"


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
    return {name: record["sha256"] for name, record in opened.artifact(opened.manifest(), stage).files.items()}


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


def fashions(weeks=16, per_week=500, n_users=150, seed=0):
    """Ten items come out each week, and are soon forgotten. Each user keeps to the odd or to the even ones."""
    random = np.random.default_rng(seed)
    time = np.sort(random.uniform(0, weeks, weeks * per_week))
    user = random.integers(n_users, size=len(time))
    item = np.abs(10 * time + 10 - random.exponential(25, len(time))).astype(int) // 2 * 2 + user % 2
    rating = np.clip(np.round(3.8 + np.sin(item) + random.normal(0, 0.6, len(time))), 1, 5)
    frame = pd.DataFrame({"user": user, "item": item, "rating": rating, "time": 1_600_000_000 + time * 604_800 // 1})
    return frame.drop_duplicates(["user", "item"], ignore_index=True)


def purchases(n_users=240, n_items=160, per_user=14, seed=0):
    """Twelve weeks of a shop. A user keeps to one of four aisles, which is their number modulo 4, as is an item's."""
    random = np.random.default_rng(seed)
    user = np.repeat(np.arange(n_users), per_user)
    aisle = np.where(random.random(len(user)) < 0.9, user % 4, random.integers(4, size=len(user)))
    item = (random.random(len(user)) ** 1.5 * (n_items // 4)).astype(int) * 4 + aisle
    time = 1_600_000_000 + random.integers(12 * 604_800, size=len(user))
    return pd.DataFrame({"user": user, "item": item, "time": time}).sort_values("time", ignore_index=True)


def aisles(n_items=160, n_new=4):
    """The items of `purchases`, and some that nobody has bought."""
    item = np.arange(n_items + n_new)
    aisle = np.array(["tea", "tools", "toys", "seeds"])[item % 4]
    return pd.DataFrame({"item": item, "name": [f"Thing {each}" for each in item], "aisle": aisle})
