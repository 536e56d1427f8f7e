"""The commands for the schedule and the Prefect UI."""

from tasteflow.cli.options import BAD_INPUT, COMMON, FAILED, HELD_BACK, Common
from tasteflow.cli.output import print_json, print_table, say
from tasteflow.config.loading import CONFIG_FILE, load_config
from tasteflow.deployments import serve
from tasteflow.deployments.session import server_password
from tasteflow.deployments.trigger import trigger as start
from tasteflow.store.versions import Store
from tasteflow.text import progress


def up(*, host: str = "127.0.0.1", port: int = 4200, common: Common = COMMON) -> None:
    """Start a Prefect server with its UI, and run the schedule and the on-demand flows until stopped.

    Args:
        host: The interface to listen on. Put TLS in front of any but loopback.
        port: 0 picks a free one.
    """
    serve.up(common.settings, common.config or CONFIG_FILE, host, port, lambda line: print(line, flush=True))


def password(*, common: Common = COMMON) -> None:
    """Print the password of `up`'s server, for its UI and for PREFECT_API_AUTH_STRING."""
    found = server_password(Store(common.settings().store))
    if common.json:
        print_json({"password": found})
    else:
        print(found)


def trigger(flow: str, /, *, no_wait: bool = False, common: Common = COMMON, **parameters: str) -> int:
    """Start a deployed flow and follow it: retrain, recommend, compare or rollback.

    Args:
        no_wait: Return as soon as the run is created.
        parameters: The flow's own, as in --user ann --weights aroma=2. For retrain, settings, as in --models mf.
    """
    parameters = {name.replace("-", "_"): value for name, value in parameters.items()}
    settings, own = (parameters, {}) if flow == "retrain" else ({}, parameters)
    config = load_config(common.config, {"store": common.store, **settings})
    with progress.showing():
        result = start(config, flow, own, from_file=bool(common.config) or CONFIG_FILE.is_file(), wait=not no_wait)
    if common.json:
        print_json(result)
    else:
        for table in result["tables"]:
            say(table["title"])
            print_table(table["rows"], fit=True)
            say()
        say(f"{result['state']}. {result['message'] or ''}".strip())
    if no_wait or result["state"] == "Completed":
        return 0
    if result["state"] in ("HeldBack", "Stale"):
        return HELD_BACK
    return BAD_INPUT if "InputError" in str(result["message"]) else FAILED
