"""Running flows from Python. The command line goes through here too."""

import os
import warnings
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from tasteflow.comparison import request
from tasteflow.config.inputs import DATA_INPUTS
from tasteflow.config.loading import find_store, load_config
from tasteflow.config.schema import Config, DataConfig
from tasteflow.config.secrets import is_url
from tasteflow.deployments.erasure import erase_runs_about
from tasteflow.deployments.home import require_ours
from tasteflow.deployments.session import prefect_session
from tasteflow.errors import InputError, InputWarning, TransientError
from tasteflow.io.formats.table import TableSource
from tasteflow.io.sources.fetching import Source, local_files
from tasteflow.release import switching
from tasteflow.release.publishing import republish
from tasteflow.release.switching import publish_after
from tasteflow.reports.tables import comparison_tables
from tasteflow.store.versions import Store
from tasteflow.tasks.runtime.prefect_internals import result_of
from tasteflow.text import as_id, mention_of, progress

_SMALL_FILE = 1 << 20


def train(
    source: TableSource | None = None,
    store: str | Path | None = None,
    *,
    config: str | Path | None = None,
    quiet: bool = False,
    **settings: Any,
) -> dict[str, Any]:
    """Run the `retrain` flow, and return what `tasteflow train --json` prints: `promoted` says whether
    the version passed the gate.

    `source`, `events`, `items` and `test` are each a path or a DataFrame. `settings` are those of tasteflow.toml,
    with the ones under [data] given directly: `train(frame, models=["mf"], user_col="who")`.
    """
    with ExitStack() as stack:
        return run_retrain(_resolve(stack, config, {"source": source, "store": store, **settings}), quiet)


def tune(
    source: TableSource | None = None,
    store: str | Path | None = None,
    *,
    trials: int = 20,
    config: str | Path | None = None,
    quiet: bool = False,
    **settings: Any,
) -> dict[str, Any]:
    """Run the `tune` flow, with arguments as for `train`. The result's `snippet` is TOML for the config."""
    with ExitStack() as stack:
        resolved = _resolve(stack, config, {"source": source, "store": store, **settings})
        stack.enter_context(progress.showing(not quiet))
        stack.enter_context(prefect_session(Store(resolved.store)))
        from tasteflow.flows.tune import tune as tune_flow

        return tune_flow(resolved, trials)


def backtest(
    source: TableSource | None = None,
    store: str | Path | None = None,
    *,
    every: str = "7d",
    last: int = 4,
    config: str | Path | None = None,
    quiet: bool = False,
    **settings: Any,
) -> dict[str, Any]:
    """Run the `backtest` flow, with arguments as for `train`, and return what `tasteflow backtest --json` prints."""
    from tasteflow.flows import backtest as replay

    with ExitStack() as stack:
        resolved = _resolve(stack, config, {"source": source, "store": store, **settings})
        replay.check_request(resolved, every, last)
        stack.enter_context(progress.showing(not quiet))
        stack.enter_context(prefect_session(Store(resolved.store)))
        return replay.backtest(resolved, every, last)


def compare(store: str | Path | None = None, *, frames: bool = False, **question: Any) -> dict[str, Any]:
    """What `tasteflow compare --json` prints; or with `frames`, its tables as DataFrames, by name.

    It takes `versions`, `against` and `user`, and for that user's lists the options of `recommend`.
    """
    comparison = request.compare(find_store(store), **question)
    if not frames:
        return comparison
    import pandas as pd

    if "lists" in comparison:
        lists = comparison["lists"].items()
        rows = [{"model": name, "rank": at, **row} for name, listed in lists for at, row in enumerate(listed, 1)]
        return {"lists": pd.DataFrame(rows)}
    return {name: pd.DataFrame(table.rows) for name, table in comparison_tables(comparison).items()}


def promote(version: str, store: str | Path | None = None, *, config: str | Path | None = None) -> dict[str, Any]:
    """Make a version the current one, whatever the gate said, and publish its lists."""
    return switching.promote(load_config(config, {"store": store}), version)


def rollback(store: str | Path | None = None, *, config: str | Path | None = None) -> dict[str, Any]:
    """Go back to the version before the current one, and publish its lists."""
    return switching.rollback(load_config(config, {"store": store}))


def publish(
    store: str | Path | None = None, *, config: str | Path | None = None, replace: bool = False
) -> dict[str, Any]:
    """Write the current version's lists to where [publish] says, with no training. With `replace`, even over a
    file or table that holds something other than this store's lists."""
    return republish(load_config(config, {"store": store}), replace)


def forget(
    users: object, store: str | Path | None = None, *, undo: bool = False, config: str | Path | None = None
) -> dict[str, Any]:
    """Erase a user, or a list of them, from the store and the published lists, and keep them out of later runs.

    With `undo`, the next run reads their rows again.
    """
    from tasteflow.flows import forget as forgetting

    given = users if isinstance(users, Iterable) and not isinstance(users, str) else [users]
    # Text is kept as it was typed, which is how an older store may hold it.
    ids = {user.strip() if isinstance(user, str) else as_id(user) for user in given}
    if not ids or "" in ids:
        raise InputError("Name the users to forget, by their IDs.")
    settings = load_config(config, {"store": store})
    opened = Store(settings.store)
    opened.require()
    if undo:
        forgetting.lift(opened, ids)
        return {"users": len(ids)}
    require_ours(opened.prefect_home)
    result = {"users": len(ids), **forgetting.forget(opened, ids)}
    if mention_of(ids).search(f"{settings.data.query or ''} {settings.data.events_query or ''}"):
        warnings.warn("`query` in your settings names them. Take them out of it, and run this again.", InputWarning, 2)
    try:
        result |= publish_after(
            settings, "They are erased from the store, but are still in the published lists.", opened.current()
        )
    finally:
        result["runs_deleted"] = erase_runs_about(opened, ids)
    return result


def run_retrain(config: Config, quiet: bool = False) -> dict[str, Any]:
    with progress.showing(not quiet), prefect_session(Store(config.store), meanwhile=partial(_get_ready, config)):
        from tasteflow.flows.alarms import Alarm
        from tasteflow.flows.retrain import retrain

        try:
            return dict(result_of(retrain(config, return_state=True)))
        except Alarm as alarm:
            return alarm.summary


def _get_ready(config: Config, is_over: Callable[[], bool]) -> None:
    import_module("tasteflow.flows.retrain")
    from tasteflow.flows.head_start import head_start

    head_start(config, is_over)


def _resolve(stack: ExitStack, config: str | Path | None, settings: dict[str, Any]) -> Config:
    """The config, with DataFrames saved as files that last as long as `stack`, and the store made."""
    data = {name: settings.pop(name) for name in DataConfig.model_fields if name in settings}
    for name in DATA_INPUTS:
        if not isinstance(data.get(name), str | os.PathLike | None):
            from tasteflow.io.formats.arrow import save_frame

            path = Path(stack.enter_context(TemporaryDirectory())) / f"the {name} DataFrame"
            save_frame(data[name], path)
            data[name] = path
    resolved = load_config(config, settings | {"data": settings.get("data", {}) | data})
    for file in filter(None, (resolved.data.events, resolved.data.items, resolved.data.test)):
        if not is_url(file):
            local_files(file)
    _refuse_if_unreadable(resolved)
    Store(resolved.store).create()
    return resolved


def _refuse_if_unreadable(config: Config) -> None:
    """A small file is tried at once, so that a wrong one is refused before a server starts or a store is made."""
    location = config.data.require_source()
    files = [] if is_url(location) else local_files(location)
    if files and sum(file.stat().st_size for file in files) < _SMALL_FILE:
        from tasteflow import sql
        from tasteflow.io.formats.loading import load_tables

        # A file that is being written is left to the flow, which tries again.
        with suppress(TransientError), TemporaryDirectory() as scratch, sql.connect(Path(scratch)) as database:
            source = Source.of(*files)
            try:
                load_tables(database, files, Path(scratch), sheet=config.data.sheet).require_rows(database)
            finally:
                source.require_unchanged()
