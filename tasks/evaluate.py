"""Evaluate: one fit on ratings that it has not seen. The artifact has a row of metrics for each user."""

from collections.abc import Sequence
from pathlib import Path

from tasteflow.evaluation.evaluator import Evaluator, lists_in
from tasteflow.evaluation.metrics import catalogue_use, summarise
from tasteflow.store.artifacts import Facts
from tasteflow.store.frames import read_frame
from tasteflow.tasks.runtime.references import Fitted, Side
from tasteflow.tasks.runtime.stage import Stage


@Stage
def evaluate(
    out: Path, fitted: Fitted, seen: Side, unseen: Side, columns: Sequence[str], n: int, most_users: int | None = None
) -> Facts:
    from tasteflow.tasks.runtime.graphs import write_frame

    eval_set = seen.eval_set(unseen, n, most_users)
    write_frame(Evaluator(eval_set, fitted.open(seen.n_items)).measure, eval_set.blocks(), out / "users")
    per_user = read_frame(out / "users")
    return summarise(per_user, columns) | catalogue_use(
        lists_in(per_user), eval_set.counts, eval_set.held.ratings.items
    )
