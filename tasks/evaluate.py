"""Evaluate: one fit on ratings that it has not seen. The artifact has a row of metrics for each user."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from tasteflow.tasks.prepared import Side
from tasteflow.tasks.stage import Stage
from tasteflow.tasks.train import Fitted

from tasteflow.evaluation import Sitting, lists_in, measure
from tasteflow.metrics import catalogue_use, summarise
from tasteflow.store.artifacts import Facts
from tasteflow.store.frames import read_frame

if TYPE_CHECKING:
    import pandas as pd


@Stage
def evaluate(
    out: Path, fitted: Fitted, seen: Side, unseen: Side, columns: Sequence[str], n: int, most_users: int | None = None
) -> Facts:
    from tasteflow.tasks.cluster import write_frame

    exam = seen.exam(unseen, n, most_users)
    write_frame(_measure, Sitting.of(exam, fitted.open(seen.n_items)), exam.blocks(), out / "users")
    per_user = read_frame(out / "users")
    return summarise(per_user, columns) | catalogue_use(lists_in(per_user), exam.counts, exam.held.ratings.items)


def _measure(sitting: Sitting, block: slice) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame(measure(sitting, block))
