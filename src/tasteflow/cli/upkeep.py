"""The commands that remove things from the store."""

from dataclasses import asdict

from tasteflow.cli.options import COMMON, Common
from tasteflow.cli.output import print_json, say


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
