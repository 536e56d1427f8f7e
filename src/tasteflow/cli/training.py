"""The commands that fit models."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Literal

from cyclopts import Parameter

from tasteflow.cli import queries
from tasteflow.cli.options import COMMON, HELD_BACK, Asking, Common, Reading
from tasteflow.cli.output import print_json, print_table, say, warn
from tasteflow.comparing.tables import headline
from tasteflow.errors import InputError
from tasteflow.store.files import replacing
from tasteflow.weights import Blend, describe_weights

DEMO_STORE = Path(".tasteflow-demo")


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Training(Reading):
    test: str | None = None
    """Ratings to measure on, in place of the holdout."""
    models: str | None = None
    """The models to train, as in mf,item-adjusted."""
    weights: str | None = None
    """Train and measure under these aspect weights, as in aroma=2,taste=2."""
    blend: Blend | None = None
    """How the weighted aspects mix with the overall rating. Default: half."""
    split_by: Literal["hash", "time"] | None = None
    """Hold out ratings picked by hash (the default), or the latest ones."""
    seed: int | None = None
    """For the models that use random numbers. The holdout does not depend on it."""
    workers: int | None = None
    """Threads to compute on. Default: one for each core."""
    scheduler: str | None = None
    """The address of a Dask scheduler, to compute on its cluster."""

    def settings(self) -> dict[str, Any]:
        given = asdict(self)
        return {"split": {"by": given.pop("split_by")}, **given}


TRAINING = Training()


def train(data: str | None = None, /, *, training: Training = TRAINING, common: Common = COMMON) -> int:
    """Train and compare the models on a table of ratings, and make the result the current version.

    Parameters
    ----------
    data
        A file, a folder, a pattern, a URL or a PostgreSQL address. Default: `source` in tasteflow.toml.
    """
    from tasteflow import api

    summary = api.train(data, common.store, config=common.config, **training.settings())
    (print_json if common.json else print_summary)(summary)
    return 0 if summary["promoted"] else HELD_BACK


def tune(
    data: str | None = None,
    /,
    *,
    trials: int = 20,
    out: Path | None = None,
    training: Training = TRAINING,
    common: Common = COMMON,
) -> None:
    """Search for better model settings on the validation slice, and print them as a config snippet.

    Parameters
    ----------
    data
        The ratings. Default: `source` in tasteflow.toml.
    trials
        How many settings to try for each model.
    out
        Also write the snippet to this new file.
    """
    from tasteflow import api

    if out and out.exists():
        raise InputError(f"{out} exists, and would be lost. Name a new file.")
    result = api.tune(data, common.store, trials=trials, config=common.config, **training.settings())
    if common.json:
        print_json(result)
    else:
        print(result["snippet"], end="")
    if out:
        with replacing(out) as draft:
            draft.write_text(result["snippet"], encoding="utf-8")


def demo(*, common: Common = COMMON) -> None:
    """Run the whole flow on generated beer reviews, in the store .tasteflow-demo, and show some lists."""
    from tasteflow import api, synthetic
    from tasteflow.config import Config
    from tasteflow.store.versions import Store

    # Generated lists must never take the place of real ones, so the user's own settings do not apply.
    store = Store(common.store or DEMO_STORE)
    source = store.root / "generated-reviews.parquet"
    if store.current() and not source.exists():
        raise InputError(f"{store.root} holds your own versions. Give the demo another --store.")
    store.create()
    warn("These reviews are generated: no user or beer in them is real.")
    reviews = synthetic.generate()
    reviews.to_parquet(source)
    summary = api.run_retrain(Config.model_validate({"store": store.root, "data": {"source": source}}))
    if common.json:
        print_json({**summary, "generated": True})
        return
    say("Generated beer reviews")
    print_summary(summary)
    counts = reviews["review_profilename"].value_counts()
    user = str(counts.index[len(counts) // 10])
    for weights in (None, "aroma=3", "appearance=3"):
        say()
        queries.recommend(user, n=5, asking=Asking(weights=weights), common=replace(common, store=store.root))
    say()
    say(f"Try: tasteflow recommend {user} --weights taste=2,palate=2 --store {common.store or DEMO_STORE}")


def print_data(data: dict[str, Any]) -> None:
    unrated = f"; {data['unrated']:,} of the rejected rows were seen but not rated" if data["unrated"] else ""
    say(_counts(data) + f" by {data['users']:,} users of {data['items']:,} items{unrated}")
    if data["forgotten"]:
        say(f"{data['forgotten']:,} more rows are those of forgotten users, and were dropped.")
    if roles := data["columns"]:
        say(
            "Columns: "
            + ", ".join(f"{role} = {header}" for role, header in roles.items() if header and role != "aspects")
        )
    low, high = data["scales"][0].values()
    say(f"Scale: {low:g} to {high:g}. Aspects: {', '.join(data['aspects']) or 'none'}.")
    for aspect, scale in zip(data["aspects"], data["scales"][1:], strict=True):
        if scale != data["scales"][0]:
            say(f"{aspect} has its own scale, {scale['low']:g} to {scale['high']:g}.")
    for note in data["notes"]:
        say(note)


def print_summary(summary: dict[str, Any]) -> None:
    from tasteflow.serving.publishing import describe_published

    data = summary["data"]
    print_data(data)
    if data["test"]:
        say(f"Test file: {_counts(data['test'])}")
    for path in filter(None, (summary["rejects"], summary["test_rejects"])):
        say(f"Rejected rows, with line and reason: {path}")
    if data["capped_users"]:
        say(f"{data['capped_users']:,} users have over 10,000 ratings; 10,000 of each count in similarities.")
    say()
    target = describe_weights(summary["weights"], summary["blend"])
    say(f"On {data['split']['holdout']:,} held-out ratings, {target}:")
    print_table(headline(summary["metrics"], summary["champions"], summary["n"]), digits=4)
    say()
    say(f"Report: {summary['report']}")
    cached = sum(stage["cached"] for stage in summary["stages"])
    say(f"{cached} of {len(summary['stages'])} stages were cached.")
    say(summary["gate"]["reason"])
    if summary["gate"]["lists_changed"] is not None:
        say(f"{summary['gate']['lists_changed']:.0%} of the entries in the lists are new.")
    if summary["published"]:
        say(describe_published(summary["published"]))
    if summary["promoted"] and summary["stale"]:
        warn(summary["stale"])


def _counts(data: dict[str, Any]) -> str:
    return "{rows:,} rows, {rejected:,} rejected, {duplicates:,} duplicates: {ratings:,} ratings".format(**data)
