"""Past retrains, replayed: each is trained on what was known then, and measured on what came next."""

from typing import Any

import numpy as np
from prefect import flow

from tasteflow.config.schema import Config
from tasteflow.data.times import believable, latest, parse_duration
from tasteflow.errors import InputError
from tasteflow.flows.models import parts_first, usable_entries, validate
from tasteflow.flows.prepare import Ratings, divide, read_ratings
from tasteflow.models.registry import built_in, load_family
from tasteflow.reports.tables import backtest_tables
from tasteflow.reports.wording import backtest_verdict, date_of
from tasteflow.store.artifacts import Artifact
from tasteflow.tasks import backtest as pooling
from tasteflow.tasks.evaluate import evaluate
from tasteflow.tasks.fit import train
from tasteflow.tasks.runtime.display import show_chart, show_summary, show_tables, summary_on_failure
from tasteflow.tasks.runtime.references import Fitted, Prepared
from tasteflow.tasks.runtime.stage import Run
from tasteflow.text import progress

MOST_PERIODS = 100


@flow(name="backtest", persist_result=False)
@summary_on_failure("backtest")
def backtest(config: Config, every: str = "7d", last: int = 4) -> dict[str, Any]:
    """Replay the `last` retrains of a schedule that ran `every` so often. It makes no version."""
    step = check_request(config, every, last)
    baseline = next(name for name in built_in() if load_family(name).baseline and load_family(name).needs_times)
    config = config.model_copy(update={"models": config.models and [*config.models, baseline]})
    with Run.start(config) as run:
        ratings, periods = read_ratings(run, config), []
        for start in _starts(ratings, step, last):
            with progress.step(f"replaying {date_of(start)}"):
                then = run.about(date_of(start))
                prepared = divide(then, config, ratings, (start, start + step))
                periods.append(
                    pooling.Period(start, start + step, prepared.sides.facts["next"], _replay(then, config, prepared))
                )
        pooled = pooling.backtest(run, periods, baseline, prepared.columns, config.n, prepared.sides.facts["of"])
    result = pooled.facts["result"] | {"report": str(pooled.path / "report.html"), "stages": run.stages}
    show_summary("Summary of a backtest", [f"Source: {config.data.source}", backtest_verdict(result)])
    show_tables("backtest", backtest_tables(result))
    show_chart("backtest", pooled.facts["chart"], "Each model's lists, period by period")
    return dict(result)


def check_request(config: Config, every: str, last: int) -> float:
    """Returns the length of a period, in seconds."""
    if not 1 <= last <= MOST_PERIODS:
        raise InputError(f"A backtest replays from 1 to {MOST_PERIODS} periods, not {last}.")
    if config.data.test:
        raise InputError("A backtest measures on the ratings' own later periods, so it takes no test file.")
    return parse_duration(every)


def _starts(ratings: Ratings, step: float, last: int) -> list[float]:
    """Oldest first. A period with no rating in it is passed over."""
    times = believable((rows := ratings.rows.open()).arrays("log").get("times", rows.array("times")), ratings.newest)
    if 2 * np.count_nonzero(np.isnan(times)) >= len(times):
        raise InputError("A backtest needs to know when the ratings were given. Name that column with --time-col.")
    starts = [latest(times) - back * step for back in range(last, 0, -1)]
    if not (times <= starts[0]).any():
        raise InputError(
            f"The ratings run from {date_of(float(np.nanmin(times)))} to {date_of(latest(times))}, which leaves none "
            "to train on before the first period. Ask for fewer periods with --last, or shorter ones with --every."
        )
    return [start for start in starts if ((times > start) & (times <= start + step)).any()]


def _replay(run: Run, config: Config, prepared: Prepared) -> dict[str, Artifact]:
    trials: dict[str, Fitted] = {}
    served: dict[str, Fitted] = {}
    known, later, evaluations = prepared.side("served"), prepared.side("next"), dict[str, Artifact]()

    def replay_one(name: str) -> None:
        trials[name] = validate(run, config, prepared, name, entries[name], trials)[0]
        served[name] = train(
            run.about(name, "served"), trials[name].entry, prepared.side("served", entries[name]), config.seed, served
        )
        evaluations[name] = evaluate(run.about(name), served[name], known, later, prepared.columns, config.n)

    if not known.period:
        raise InputError("The ratings before a period fall within hours, as after a bulk import. Use a lower --last.")
    entries = usable_entries(config, prepared)
    for names in parts_first(entries):
        run.each(replay_one, names)
    return {name: evaluations[name] for name in entries}
