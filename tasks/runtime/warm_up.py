"""Warm-up: models fitted to a few made-up ratings, so that their kernels are compiled before a run needs them."""

from collections.abc import Iterable, Iterator

import numpy as np

from tasteflow.data.histories import Histories
from tasteflow.data.scale import HIGHEST, LOWEST, Scale
from tasteflow.data.training import TrainingSet
from tasteflow.data.weights import Target
from tasteflow.models.registry import Entry, built_in
from tasteflow.ranking.top_n import by_popularity, rank
from tasteflow.tasks.fit import fit_arrays

_SIZE = 6


def warm_up(entries: Iterable[Entry]) -> Iterator[None]:
    """Yields after each model, so that the caller can stop when it has something better to do.

    Factor models are left out: their kernels depend on the number of rating columns, which is not known yet.
    """
    users, items = np.triu_indices(_SIZE)
    ratings = np.linspace(LOWEST, HIGHEST, len(users))[:, None]
    histories, hashes = Histories.from_sorted(users, items, ratings, _SIZE), np.arange(_SIZE, dtype=np.uint64)
    target = Target.of(None, "half", [])
    data = TrainingSet(histories, histories.ratings[:, 0], target.mix, Scale(LOWEST, HIGHEST), hashes, hashes, seed=0)
    for given in entries:
        simple = not given.settings.parts and not given.kind.needs_times and given.kind.shape != "factorise"
        if given.family in built_in() and simple:
            # With the usual settings, as the user's may be refused, and that is for the run to say.
            entry = Entry(given.family, given.kind.settings()).started(len(users))
            model = entry.open(fit_arrays(entry, data), _SIZE)
            rank(model.mix(target), histories, 1, by_popularity(data.item_counts))
            yield
