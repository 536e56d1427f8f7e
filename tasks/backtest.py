"""Backtest: the periods' evaluations pooled, with a page that charts them."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from tasteflow.evaluation.metrics import summarise
from tasteflow.evaluation.significance import difference
from tasteflow.kernels.partitions import joined
from tasteflow.reports.wording import date_of
from tasteflow.store.artifacts import Artifact, Facts
from tasteflow.store.frames import read_frame
from tasteflow.tasks.runtime.stage import Stage


@dataclass(frozen=True)
class Period:
    start: float
    end: float
    rows: int
    evaluations: Mapping[str, Artifact]
    """Of each model, trained on everything up to `start`."""


@Stage
def backtest(out: Path, periods: Sequence[Period], baseline: str, columns: Sequence[str], n: int, of: str) -> Facts:
    """A user counts once for each period in which they liked something."""
    from tasteflow.reports.report import write_backtest

    frames = {
        name: [read_frame(period.evaluations[name].path / "users") for period in periods]
        for name in periods[0].evaluations
    }
    results = {name: joined(each) for name, each in frames.items()}
    changes = {name: difference("ndcg", each, results[baseline]) for name, each in results.items() if name != baseline}
    result = {
        "n": n,
        "of": of,
        "baseline": baseline,
        "metrics": {name: summarise(each, columns) for name, each in results.items()},
        "differences": [{"model": name, "rival": baseline, **asdict(each)} for name, each in changes.items() if each],
        "periods": [
            {
                "start": date_of(period.start),
                "end": date_of(period.end),
                "ratings": period.rows,
                "returning_users": int(np.count_nonzero(~np.isnan(frame["ndcg"]))),
                "metrics": {name: evaluation.facts for name, evaluation in period.evaluations.items()},
            }
            for period, frame in zip(periods, frames[baseline], strict=True)
        ],
    }
    return {"result": result, "chart": write_backtest(result, out)}
