"""The commands that remove things from the store."""

from dataclasses import asdict

from tasteflow import api
from tasteflow.cli.options import COMMON, Common
from tasteflow.cli.output import print_json, say, warn
from tasteflow.config.loading import load_config
from tasteflow.errors import quoted
from tasteflow.reports.summary import describe_published
from tasteflow.store.retention import collect_garbage
from tasteflow.store.versions import Store
from tasteflow.text import progress


def gc(*, keep_last: int | None = None, common: Common = COMMON) -> None:
    """Remove old versions, and the artifacts that no remaining one needs.

    Args:
        keep_last: How many of the newest to keep. The current one, the rollback target and the anchor always stay.
    """
    config = load_config(common.config, {"store": common.store, "keep_last": keep_last})
    store = Store(config.store)
    store.manifest()  # refuses a folder that is not a store
    removed = collect_garbage(store, config.keep_last, config.gate.anchor_days)
    if common.json:
        print_json({"busy": removed is None, **(asdict(removed) if removed else {})})
    elif removed:
        counts = f"{len(removed.versions)} versions and {removed.artifacts} artifacts"
        say(f"Removed {counts}. With compaction, that freed {removed.bytes / 1e6:,.1f} MB.")
    else:
        say("A flow is running, so nothing was removed. A retrain tidies up when it ends.")


def forget(*users: str, undo: bool = False, common: Common = COMMON) -> None:
    """Erase users from every version and from the published lists, and keep them out of later runs.

    Args:
        users: Their IDs. Put -- before one that starts with a dash.
        undo: Lift a mistaken forget, so that the next run reads their rows again.
    """
    with progress.showing():
        result = api.forget(users, common.store, undo=undo, config=common.config)
    if result.get("publish_unset"):
        warn("The published lists still hold them: these settings have no [publish]. Run `tasteflow publish` with it.")
    who = f"{result['users']:,} users" if result["users"] > 1 else "1 user"
    if common.json:
        print_json(result)
    elif undo:
        say(f"The next run will read the rows of {who} again.")
    else:
        say(f"Forgot {who}. Later runs drop their rows; `tasteflow forget --undo` lifts that.")
        if not Store(load_config(common.config, {"store": common.store}).store).place.is_shared_disk:
            say("Other machines may have copies. Run this on each that runs flows, and `tasteflow gc` on the rest.")
        if result["unknown"]:
            say(f"No stored version had {quoted(result['unknown'])}.")
        if result["runs_deleted"]:
            say(f"Deleted {result['runs_deleted']:,} of Prefect's runs, which named them.")
        if result["removed_versions"]:
            say(f"These versions could not be rewritten, and were removed: {', '.join(result['removed_versions'])}.")
        if result["published"]:
            say(describe_published(result["published"]))
