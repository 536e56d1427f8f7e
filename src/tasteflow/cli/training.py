"""The commands that fit models."""

import os
import shlex
import shutil
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

from tasteflow import api
from tasteflow.cli import queries
from tasteflow.cli.options import COMMON, HELD_BACK, Common, Training, settings_in
from tasteflow.cli.output import print_data, print_json, print_table, say, say_wrapped, warn
from tasteflow.config.loading import CONFIG_FILE
from tasteflow.config.options import RecommendOptions
from tasteflow.config.schema import Config
from tasteflow.data import synthetic
from tasteflow.data.weights import describe_weights
from tasteflow.errors import InputError
from tasteflow.paths import exists
from tasteflow.reports.summary import describe_published
from tasteflow.reports.tables import backtest_tables, headline
from tasteflow.reports.wording import (
    backtest_verdict,
    describe_holdout,
    describe_live,
    describe_new_items,
    describe_rows,
    split_caveats,
)
from tasteflow.store.files import replacing
from tasteflow.store.versions import Store

DEMO_STORE = ".tasteflow-demo"


def train(data: str | None = None, /, *, training: Training = None, common: Common = COMMON) -> int:
    """Train and compare the models on a table of ratings or events, and make the result the current version.

    Args:
        data: A file, a folder, a pattern, a URL or a PostgreSQL address. Default: `source` in tasteflow.toml.
    """
    summary = api.train(data, common.store, config=common.config, **settings_in(training))
    (print_json if common.json else print_summary)(summary)
    return 0 if summary["promoted"] else HELD_BACK


def backtest(
    data: str | None = None,
    /,
    *,
    every: str = "7d",
    last: int = 4,
    training: Training = None,
    common: Common = COMMON,
) -> None:
    """Replay past retrains, and measure each model's lists on what people liked next. It makes no version.

    Args:
        data: The ratings, with their times. Default: `source` in tasteflow.toml.
        every: The time between retrains, as in 12h, 7d or 2w.
        last: How many of those periods to replay, counting back from the newest rating.
    """
    result = api.backtest(data, common.store, every=every, last=last, config=common.config, **settings_in(training))
    if common.json:
        print_json(result)
        return
    pooled, by_period = backtest_tables(result)
    leaders = [*list(by_period.rows[0])[2:5], result["baseline"]]  # all the models would not fit 100 columns
    for table, hidden in ((pooled, []), (by_period, [name for name in result["metrics"] if name not in leaders])):
        say(f"{table.title}:")
        print_table(table.rows, table.digits, hidden)
        say()
    say_wrapped(backtest_verdict(result))
    say(f"Report: {result['report']}")


def tune(
    data: str | None = None,
    /,
    *,
    trials: int = 20,
    out: Path | None = None,
    training: Training = None,
    common: Common = COMMON,
) -> None:
    """Search for better model settings on the validation slice, and print them as a config snippet.

    Args:
        data: The ratings. Default: `source` in tasteflow.toml.
        trials: How many settings to try for each model.
        out: Also write the snippet to this new file.
    """
    if out and exists(out):
        raise InputError(f"{out} exists, and would be lost. Name a new file.")
    result = api.tune(data, common.store, trials=trials, config=common.config, **settings_in(training))
    if common.json:
        print_json(result)
    else:
        print(result["snippet"], end="")
    if out:
        with replacing(out) as draft:
            draft.write_text(result["snippet"], encoding="utf-8")


def demo(*, common: Common = COMMON) -> None:
    """Run the whole flow on generated beer reviews, in the store .tasteflow-demo, and show some lists."""
    # Generated lists must never take the place of real ones, so the user's own settings do not apply.
    store = Store(common.store or DEMO_STORE)
    source = store.root / "generated-reviews.parquet"
    if store.current() and not source.exists():
        raise InputError(f"{store.address} holds your own versions. Give the demo another --store.")
    store.create()
    warn("These reviews are generated: no user or beer in them is real.")
    reviews = synthetic.generate()
    reviews.to_parquet(source)
    summary = api.run_retrain(Config.model_validate({"store": store.address, "data": {"source": source}}))
    if common.json:
        print_json({**summary, "generated": True})
        return
    say("Generated beer reviews")
    print_summary(summary)
    counts = reviews["review_profilename"].value_counts()
    user = str(counts.index[len(counts) // 10])
    for weights in (None, "aroma=3", "appearance=3"):
        say()
        queries.recommend(
            user, options=RecommendOptions(n=5, weights=weights), common=replace(common, store=store.address)
        )
    say()
    # `make demo` leaves the command off the PATH, and the user's own [publish] must not filter generated items.
    program = ["tasteflow"] if shutil.which("tasteflow") else [os.path.relpath(sys.executable), "-m", "tasteflow"]
    own_settings = ["--config", os.devnull] * CONFIG_FILE.is_file()
    say("To try tastes of your own in a browser:")
    say(shlex.join([*program, "serve", "--store", common.store or DEMO_STORE, *own_settings, "--open"]))


def print_summary(summary: dict[str, Any]) -> None:
    data = summary["data"]
    print_data(data)
    if data["test"]:
        say(f"Test file: {describe_rows(data['test'])}")
    for path in filter(None, (summary["rejects"], summary["events_rejects"], summary["test_rejects"])):
        say(f"Rejected rows, with line and reason: {path}")
    if data["capped_users"]:
        say(f"{data['capped_users']:,} users have over 10,000 ratings; 10,000 of each count in similarities.")
    say()
    target = f", {describe_weights(summary['weights'], summary['blend'])}" * ("events" not in data)
    say(f"On {describe_holdout(data['split'], bool(data['test']))}{target}:")
    print_table(headline(summary["metrics"], summary["champions"], summary["n"]), digits=4)
    say()
    new = summary["new_items"] and describe_new_items(summary["new_items"])
    live = summary["live"] and describe_live(summary["live"])
    for paragraph in filter(None, [*summary["advice"], *split_caveats(data["split"]), new, live]):
        say_wrapped(paragraph)
    say(f"Report: {summary['report']}")
    say(summary["gate"]["reason"])
    if summary["gate"]["lists_changed"] is not None:
        say(f"{summary['gate']['lists_changed']:.0%} of the entries in the lists are new.")
    if summary["published"]:
        say(describe_published(summary["published"]))
    if summary["promoted"] and summary["stale"]:
        warn(summary["stale"])
