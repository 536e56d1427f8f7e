"""Evaluate: one fit on ratings that it has not seen. The artifact has a row of metrics for each user."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from tasteflow.tasks.prepared import Side
from tasteflow.tasks.stage import Stage
from tasteflow.tasks.train import Fitted

from tasteflow.arrays import Ints, balanced_blocks
from tasteflow.histories import Histories
from tasteflow.metrics import HeldOut, list_quality, rating_errors, summarise
from tasteflow.models.base import Model, Rater, Scorer
from tasteflow.ranking import by_popularity, rank
from tasteflow.scale import Scale
from tasteflow.store.artifacts import Facts
from tasteflow.store.frames import read_frame
from tasteflow.weights import Target

if TYPE_CHECKING:
    import pandas as pd

_USERS_PER_BLOCK = 2_000


@dataclass(frozen=True)
class _Job:
    model: Model[Any]
    scorer: Scorer
    user_ids: Ints
    users: Histories
    held: HeldOut
    target: Target
    scales: Sequence[Scale]
    fallback: Ints
    n: int


@Stage
def evaluate(out: Path, fitted: Fitted, seen: Side, unseen: Side, columns: Sequence[str], n: int) -> Facts:
    from tasteflow.tasks.cluster import write_frame

    model, histories, held = fitted.open(seen.n_items), seen.histories(), unseen.histories()
    user_ids = np.flatnonzero(held.lengths)
    job = _Job(
        model,
        model.mix(seen.target),
        user_ids,
        histories.take(user_ids),
        HeldOut(held.take(user_ids), unseen.target_ratings()),
        seen.target,
        seen.scales,
        by_popularity(histories.item_counts(seen.n_items)),
        n,
    )
    blocks = balanced_blocks(job.users.lengths + 20, 2 * (1 + len(user_ids) // (2 * _USERS_PER_BLOCK)))
    write_frame(_measure, job, blocks or [slice(0, 0)], out / "users")
    return summarise(read_frame(out / "users"), columns)


def _measure(job: _Job, block: slice) -> "pd.DataFrame":
    import pandas as pd

    users, held = job.users.block(block), job.held.block(block)
    lists = rank(job.scorer, users, job.n, job.fallback).items
    columns = {"user": job.user_ids[block], "history": users.lengths, "held_out": held.ratings.lengths}
    columns |= list_quality(lists, held, job.scales[0])
    if isinstance(job.model, Rater):
        columns |= rating_errors(job.model, users, held, job.target, job.scales)
    return pd.DataFrame(columns | {f"item_{place}": items for place, items in enumerate(lists.T, 1)})
