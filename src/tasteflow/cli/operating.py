"""The commands for running unattended."""

from dataclasses import asdict
from typing import Annotated, Any

from cyclopts import Parameter

from tasteflow import progress
from tasteflow.cli.options import BAD_INPUT, COMMON, FAILED, HELD_BACK, Common
from tasteflow.cli.output import print_json, print_table, say, warn

Reason = Annotated[str, Parameter(help="Why, for the record.")]


def up(*, host: str = "127.0.0.1", port: int = 4200, common: Common = COMMON) -> None:
    """Start a Prefect server with its UI, and run the schedule and the on-demand flows until stopped.

    Parameters
    ----------
    host
        Any but loopback needs a password: set PREFECT_SERVER_API_AUTH_STRING to USER:PASSWORD.
    port
        0 picks a free one.
    """
    from tasteflow.deployments import serve
    from tasteflow.settings import CONFIG_FILE

    serve.up(common.settings, common.config or CONFIG_FILE, host, port, lambda line: print(line, flush=True))


def trigger(flow: str, /, *, no_wait: bool = False, common: Common = COMMON, **parameters: str) -> int:
    """Start a deployed flow and follow it: retrain, recommend, compare or rollback.

    Parameters
    ----------
    no_wait
        Return as soon as the run is created.
    parameters
        The flow's own, as in --user ann --weights aroma=2. For retrain, settings, as in --models mf.
    """
    from tasteflow.deployments.trigger import trigger as start
    from tasteflow.settings import load_config

    given: dict[str, Any] = parameters
    if flow == "retrain" and parameters:
        given = {"config": load_config(common.config, {"store": common.store, **parameters}).model_dump(mode="json")}
    with progress.showing():
        result = start(common.settings(), flow, given, wait=not no_wait)
    if common.json:
        print_json(result)
    else:
        for table in result["tables"]:
            say(table["title"])
            print_table(table["rows"])
            say()
        say(f"{result['state']}. {result['message'] or ''}".strip())
    if no_wait or result["state"] == "Completed":
        return 0
    return (
        HELD_BACK if result["state"] == "HeldBack" else BAD_INPUT if "InputError" in str(result["message"]) else FAILED
    )


def promote(version: str, /, *, reason: Reason = "", common: Common = COMMON) -> None:
    """Make a version the current one, whatever the gate said, and publish its lists."""
    from tasteflow.serving import switching

    _report(switching.promote(common.settings(), version, reason), common)


def rollback(*, reason: Reason = "", common: Common = COMMON) -> None:
    """Go back to the version before the current one, and publish its lists. No run undoes this."""
    from tasteflow.serving import switching

    _report(switching.rollback(common.settings(), reason), common)


def _report(result: dict[str, Any], common: Common) -> None:
    if result["publish_unset"]:
        warn("The published lists were not changed: these settings have no [publish]. The next scheduled run will.")
    if common.json:
        print_json(result)
        return
    say(
        f"Version {result['version']} is current"
        + (f", in place of {result['previous']}." if result["previous"] else ".")
    )
    if result["published"]:
        say("Published {rows:,} rows to {to}.".format(**result["published"]))


def gc(*, keep_last: int | None = None, common: Common = COMMON) -> None:
    """Remove old versions, and the artifacts that no remaining one needs.

    Parameters
    ----------
    keep_last
        How many of the newest versions to keep. The current one, the rollback target and the anchor always stay.
    """
    from tasteflow.settings import load_config
    from tasteflow.store.retention import collect_garbage
    from tasteflow.store.versions import Store

    config = load_config(common.config, {"store": common.store, "keep_last": keep_last})
    store = Store(config.store)
    store.manifest()  # refuses a folder that is not a store
    removed = collect_garbage(store, config.keep_last, config.gate.anchor_days)
    if common.json:
        print_json({"busy": removed is None, **(asdict(removed) if removed else {})})
    elif removed:
        say(f"Removed {len(removed.versions)} versions, {removed.artifacts} artifacts, {removed.bytes / 1e6:,.1f} MB.")
    else:
        say("A flow is running, so nothing was removed. A retrain tidies up when it ends.")
