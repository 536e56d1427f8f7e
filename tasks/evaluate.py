"""Evaluate: one fit on ratings that it has not seen. The artifact has a row of metrics for each user."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from tasteflow.evaluation.evaluator import EvaluationSet, Evaluator, blocks_of, lists_in
from tasteflow.evaluation.metrics import catalogue_use, summarise
from tasteflow.kernels.arrays import Arrays, Ints
from tasteflow.kernels.lazy import lazy_property
from tasteflow.kernels.partitions import count_each
from tasteflow.store.artifacts import Facts
from tasteflow.store.frames import read_frame
from tasteflow.tasks.runtime.references import Fitted, Side
from tasteflow.tasks.runtime.stage import Stage


@Stage
def evaluate(
    out: Path, fitted: Fitted, seen: Side, unseen: Side, columns: Sequence[str], n: int, most_users: int | None = None
) -> Facts:
    from tasteflow.tasks.runtime.graphs import write_frame

    exam = _Exam(fitted, seen, unseen, n, most_users)
    users, held = exam.users, unseen.histories()
    lengths = np.pad(seen.lengths(), (0, len(held)))[users]  # a test file may have users of its own
    write_frame(exam.measure, blocks_of(lengths), out / "users")
    per_user, counts = read_frame(out / "users"), seen.ratings.open().array("counts")
    held_counts = count_each(held.pairs.take(users).items if most_users else held.items, len(counts) + 1)
    return summarise(per_user, columns) | catalogue_use(lists_in(per_user), counts, held_counts)


@dataclass(frozen=True)
class _Exam:
    """It travels as references. Each worker opens the model once, and reads the users of its own blocks."""

    fitted: Fitted
    seen: Side
    unseen: Side
    n: int
    most_users: int | None

    def __reduce__(self) -> tuple[Any, ...]:
        return _Exam, (self.fitted, self.seen, self.unseen, self.n, self.most_users)

    @lazy_property
    def users(self) -> Ints:
        return self.unseen.users(self.most_users)

    @lazy_property
    def _opened(self) -> tuple[Callable[[Ints], EvaluationSet], Evaluator]:
        eval_sets = self.seen.eval_sets(self.unseen, self.n)
        return eval_sets, Evaluator(eval_sets(self.users[:0]), self.fitted.open(self.seen.n_items))

    def measure(self, block: slice) -> Arrays:
        eval_sets, evaluator = self._opened
        return evaluator.measure(slice(0, block.stop - block.start), eval_sets(self.users[block]))
