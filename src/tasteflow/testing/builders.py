"""Small tables of ratings, and models fitted to them with no store and no Prefect server."""

from dataclasses import replace
from typing import Any

import numpy as np

from tasteflow.data.histories import Histories, Pairs
from tasteflow.data.scale import Scale
from tasteflow.data.times import DAY
from tasteflow.data.training import TrainingSet, scramble
from tasteflow.data.weights import Target
from tasteflow.kernels.arrays import Floats
from tasteflow.models.base import Model, Rater
from tasteflow.models.registry import Entry, load_family
from tasteflow.ranking.top_n import Lists, by_popularity, rank
from tasteflow.tasks.fit import fit_arrays
from tasteflow.tasks.runtime.compute import Compute
from tasteflow.tasks.runtime.graphs import computing


def histories_of(dense: Floats) -> Histories:
    """From users × items × columns, with NaN for unrated."""
    users, items = np.nonzero(~np.isnan(dense[:, :, 0]))
    return Histories.from_sorted(users, items, dense[users, items], len(dense))


def overall(n_columns: int) -> Target:
    return Target.of(None, "half", ["aspect"] * (n_columns - 1))


def training_set(dense: Floats, seed: int = 0, scale: Scale | None = None) -> TrainingSet:
    histories = histories_of(dense)
    user_hashes, item_hashes = (
        scramble(np.arange(size, dtype=np.uint64) + np.uint64(size)) for size in dense.shape[:2]
    )
    mix = overall(dense.shape[2]).mix
    return TrainingSet(histories, histories.ratings[:, 0], mix, scale or Scale(1, 5), user_hashes, item_hashes, seed)


def with_times(data: TrainingSet) -> TrainingSet:
    """Each rating is given at a random time within ten weeks."""
    week = 7.0 * DAY
    times = np.random.default_rng(0).uniform(0, 10 * week, len(data.target))
    return replace(data, histories=replace(data.histories, times=times), period=week, chronological=True)


def fitted(family: str, data: TrainingSet, workers: int = 2, **settings: Any) -> Any:
    """Settings that a run would adapt take their starting values."""
    entry = Entry(family, load_family(family).settings(**settings)).started(len(data.histories.items))
    parts = {part: fitted(part, data, workers) for part in entry.settings.parts}
    with computing(Compute(workers)):
        return entry.open(fit_arrays(entry, data), data.n_items, parts)


def top(
    model: Model[Any], data: TrainingSet, n: int = 10, target: Target | None = None, users: Histories | None = None
) -> Lists:
    scorer = model.mix(target or overall(data.histories.ratings.shape[1]))
    return rank(scorer, users or data.histories, n, by_popularity(data.item_counts))


def random_ratings(seed: int, n_users: int, n_items: int, n_columns: int = 1, density: float = 0.5) -> Floats:
    random = np.random.default_rng(seed)
    dense = random.integers(2, 11, (n_users, n_items, n_columns)) / 2
    dense[random.random((n_users, n_items)) >= density] = np.nan
    return dense


def planted_ratings(seed: int = 0, n_users: int = 240, n_items: int = 300, n_columns: int = 3) -> tuple[Floats, ...]:
    """Two camps of users, who mostly try, and like, their own half of the items. Returns (seen, unseen)."""
    random = np.random.default_rng(seed)
    own = (np.arange(n_users) % 2)[:, None] == (np.arange(n_items) % 2)
    shared = 2.4 + 1.2 * own + random.normal(0, 0.3, n_items) + random.normal(0, 0.2, (n_users, 1))
    dense = shared[:, :, None] + random.normal(0, 0.3, (n_items, n_columns))
    dense = (dense + random.normal(0, 0.3, dense.shape)).clip(1, 5)
    tried = random.random(own.shape) < np.where(own, 0.5, 0.2) * random.uniform(0.2, 1, n_items)
    hidden = random.random(own.shape) < 0.2
    return tuple(np.where((tried & side)[:, :, None], dense, np.nan) for side in (~hidden, hidden))


def predict_all(model: Rater[Any], users: Histories) -> Floats:
    """Users × items × columns."""
    pairs = Pairs(np.arange(len(users) + 1) * model.n_items, np.tile(np.arange(model.n_items), len(users)))
    return model.predict(users, pairs).reshape(len(users), model.n_items, -1)
