"""Measuring a model on ratings that it has not seen, a block of users at a time."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tasteflow.arrays import Arrays, Ints, Mask, balanced_blocks
from tasteflow.histories import Histories
from tasteflow.metrics import HeldOut, list_quality, rating_errors
from tasteflow.models.base import Model, Rater, Scorer
from tasteflow.ranking import by_popularity, rank
from tasteflow.scale import Scale
from tasteflow.weights import Target

_USERS_PER_BLOCK = 2_000


@dataclass(frozen=True)
class Exam:
    """The users who have held-out ratings, with the histories that a fit saw."""

    user_ids: Ints
    users: Histories
    held: HeldOut
    excluded: Histories
    allowed: Mask | None
    counts: Ints
    target: Target
    scales: Sequence[Scale]
    n: int

    @classmethod
    def of(
        cls, seen: Histories, held: HeldOut, n_items: int, target: Target, scales: Sequence[Scale], n: int
    ) -> "Exam":
        ids = np.flatnonzero(held.ratings.lengths)
        users = seen.take(ids)
        return cls(ids, users, held.take(ids), users, None, seen.item_counts(n_items), target, scales, n)

    def sample(self, most: int, hashes: Ints) -> "Exam":
        """The users with the lowest `hashes`, so that much the same ones are picked from night to night."""
        rows = np.sort(np.argsort(hashes[self.user_ids], kind="stable")[:most])
        return replace(
            self,
            user_ids=self.user_ids[rows],
            users=self.users.take(rows),
            held=self.held.take(rows),
            excluded=self.excluded.take(rows),
        )

    def blocks(self) -> list[slice]:
        count = 2 * (1 + len(self.users) // (2 * _USERS_PER_BLOCK))
        return balanced_blocks(self.users.lengths + 20, count) or [slice(0, 0)]


@dataclass(frozen=True)
class Sitting:
    """One model taking an exam."""

    exam: Exam
    model: Model[Any]
    scorer: Scorer | None
    fallback: Ints

    @classmethod
    def of(cls, exam: Exam, model: Model[Any], lists: bool = True) -> "Sitting":
        return cls(exam, model, model.mix(exam.target) if lists else None, by_popularity(exam.counts))


def measure(sitting: Sitting, block: slice) -> Arrays:
    """A row for each user: their errors, their list's quality, and the list."""
    exam = sitting.exam
    users, held = exam.users.block(block), exam.held.block(block)
    columns: Arrays = {"user": exam.user_ids[block], "history": users.lengths, "held_out": held.ratings.lengths}
    if isinstance(sitting.model, Rater):
        columns |= rating_errors(sitting.model, users, held, exam.target, exam.scales)
    if sitting.scorer:
        excluded = exam.excluded.block(block).pairs
        lists = rank(sitting.scorer, users, exam.n, sitting.fallback, excluded, exam.allowed).items
        columns |= list_quality(lists, held, exam.scales[0])
        columns |= {f"item_{place}": items for place, items in enumerate(lists.T, 1)}
    return columns


def joined(blocks: Iterable[Arrays]) -> Arrays:
    parts = list(blocks)
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def lists_in(per_user: Arrays) -> Ints:
    return np.column_stack([items for name, items in per_user.items() if name.startswith("item_")])
