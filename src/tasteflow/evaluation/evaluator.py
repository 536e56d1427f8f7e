"""Measuring a model on ratings that it has not seen, a block of users at a time."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tasteflow.data.histories import Histories
from tasteflow.data.scale import Scale
from tasteflow.data.training import sample_by_hash
from tasteflow.data.weights import Target
from tasteflow.evaluation.metrics import HeldOut, list_quality, rating_errors, visitors_apart
from tasteflow.kernels.arrays import Arrays, Ints, Mask, balanced_blocks, find_sorted
from tasteflow.kernels.partitions import joined
from tasteflow.models.base import MapBlocks, Model, Rater
from tasteflow.ranking.top_n import rank

_USERS_PER_BLOCK = 2_000


@dataclass(frozen=True)
class EvaluationSet:
    """The users who have held-out ratings, with the histories that a fit saw."""

    user_ids: Ints
    users: Histories
    held: HeldOut
    excluded: Histories
    allowed: Mask
    counts: Ints
    target: Target
    scales: Sequence[Scale]
    n: int
    fallback: Ints

    @classmethod
    def of(
        cls,
        seen: Histories,
        held: HeldOut,
        fallback: Ints,
        target: Target,
        scales: Sequence[Scale],
        n: int,
        catalogued: Mask | bool = False,
        ids: Ints | None = None,
        counts: Ints | None = None,
    ) -> EvaluationSet:
        """An item that only the held-out ratings have could not have been listed, unless it is `catalogued`.

        Given some users' `ids`, and the items' `counts` in `seen`, it reads no other user's ratings.
        """
        ids = np.flatnonzero(held.ratings.lengths) if ids is None else ids
        counts = seen.item_counts(len(fallback)) if counts is None else counts
        users, held = seen.take(ids), held.take(ids)
        if seen.events is not None:
            had = find_sorted(users.pairs.keys, held.ratings.pairs.keys)[1]
            held = replace(held, relevant=held.relevant & ~had)
        return cls(ids, users, held, users, (counts > 0) | catalogued, counts, target, scales, n, fallback)

    def sample(self, most: int, hashes: Ints) -> EvaluationSet:
        rows = sample_by_hash(hashes[self.user_ids], most)
        return replace(
            self,
            user_ids=self.user_ids[rows],
            users=self.users.take(rows),
            held=self.held.take(rows),
            excluded=self.excluded.take(rows),
        )

    def blocks(self) -> list[slice]:
        return blocks_of(self.users.lengths)


def blocks_of(lengths: Ints) -> list[slice]:
    """Of users whose histories have these lengths."""
    count = 2 * (1 + len(lengths) // (2 * _USERS_PER_BLOCK))
    return balanced_blocks(lengths + 20, count) or [slice(0, 0)]


class Evaluator:
    """Measures one model on an evaluation set."""

    def __init__(self, eval_set: EvaluationSet, model: Model[Any], lists: bool = True) -> None:
        self.eval_set, self.model = eval_set, model
        self.scorer = model.mix(eval_set.target) if lists else None

    def measure(self, block: slice, eval_set: EvaluationSet | None = None) -> Arrays:
        """A row for each user: their errors, their list's quality, and the list. `eval_set` may hold other users."""
        eval_set = eval_set or self.eval_set
        users, held = eval_set.users.block(block), eval_set.held.block(block)
        read, n_ratings = self.model.reads(users), held.ratings.without_events().lengths
        columns: Arrays = {"user": eval_set.user_ids[block], "history": users.lengths, "held_out": n_ratings}
        if isinstance(self.model, Rater):
            columns |= rating_errors(self.model, read, held, eval_set.target, eval_set.scales)
        if self.scorer:
            excluded = eval_set.excluded.block(block).pairs
            lists = rank(self.scorer, read, eval_set.n, eval_set.fallback, excluded, eval_set.allowed).items
            columns |= visitors_apart(list_quality(lists, held, eval_set.scales[0]), users.lengths == 0)
            columns |= {f"item_{place}": items for place, items in enumerate(lists.T, 1)}
        return columns

    def results(self, map_blocks: MapBlocks = map) -> Arrays:
        return joined(map_blocks(self.measure, self.eval_set.blocks()))


def lists_in(per_user: Arrays) -> Ints:
    return np.column_stack([items for name, items in per_user.items() if name.startswith("item_")])
