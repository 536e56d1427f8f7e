"""Keeping the published lists equal to the current version's."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from tasteflow.config.inputs import require_not_input
from tasteflow.config.options import ListOptions
from tasteflow.config.schema import Config
from tasteflow.config.secrets import is_postgres
from tasteflow.errors import InputError, TransientError
from tasteflow.io.retries import retrying
from tasteflow.paths import is_file
from tasteflow.reports.summary import EXACT_FORMATS, FORMULA_IDS
from tasteflow.serving.export import Export, Spread, in_tables, known_inputs
from tasteflow.serving.rules import Rules
from tasteflow.serving.similar import SimilarItems
from tasteflow.serving.version import Version
from tasteflow.store.forgotten import last_forgetting
from tasteflow.store.versions import Store

if TYPE_CHECKING:
    import pyarrow as pa

Announce = Callable[[str], None]
"""Is told of each retry."""

_LOCK_SECONDS = 15.0


def silently(_: str) -> None:
    """Announces nothing."""


def reconcile(
    config: Config, replace: bool = False, announce: Announce = silently, spread: Spread | None = None
) -> dict[str, Any] | None:
    """Write the lists afresh, since the filters' files, or the destination, may have changed.

    Without `replace`, the destination must be empty, or hold only versions from this store's history.
    """
    store, settings = Store(config.store), config.publish
    if not settings.destinations or store.current() is None:
        return None
    # The config has checked its own source. One that was given to `train` is known only to the store.
    for destination in settings.destinations:
        if not is_postgres(destination) and (replace or config.data.source is None):
            require_not_input(Path(destination), known_inputs(store, config))
    while True:
        forgetting = last_forgetting(store)
        published = retrying(lambda: _publish(store, config, replace, spread), config.retries, announce)
        # Whoever moved the pointer, or forgot a user, meanwhile may have given up waiting for the lock.
        if (published["version"], forgetting) == (store.current(), last_forgetting(store)):
            return published


def republish(config: Config, replace: bool = False, announce: Announce = silently) -> dict[str, Any]:
    """As `reconcile`, for someone who asked for it: having nothing to publish is then an error."""
    Store(config.store).manifest()
    if (published := reconcile(config, replace, announce)) is None:
        raise InputError("Nothing says where to publish. Set `to` under [publish] in tasteflow.toml.")
    return published


def _publish(store: Store, config: Config, replace: bool, spread: Spread | None) -> dict[str, Any]:
    """The result is about the lists, with `similar` for the similar items; or about those, if they are alone."""
    from tasteflow.io.sinks.files import format_of

    settings = config.list_rules
    # The pointer is read under the lock, so that the last to write has the last version.
    with _publishing_lock(store):
        version, written = Version.open(store), list[dict[str, Any]]()
        rules = Rules(version, settings)
        rules.require_items()
        for destination, table in ((settings.to, settings.table), (settings.similar_to, settings.similar_table)):
            if not destination:
                continue
            export = Export(rules)
            of_users = not written and bool(settings.to)
            is_csv = not is_postgres(destination) and format_of(Path(destination)) == "csv"
            users, items = _leave_out_changed_ids(export) if is_csv else (0, 0)
            source = export if of_users else _similar_items(export, is_csv)
            result = _write(store, in_tables(source, config.workers, spread), destination, table, replace)
            left_out = {"users_left_out": users * of_users, "items_left_out": items}
            written.append(result | left_out | {"version": version.manifest.version})
    return written[0] | ({"similar": written[1]} if len(written) > 1 else {})


def _similar_items(export: Export, is_csv: bool) -> SimilarItems:
    """`model` under [publish] is for the lists. An item that may not be listed still has a page, and so a list."""
    from tasteflow.io.sinks.files import changed_in_csv

    version = export.version
    items = np.flatnonzero(~changed_in_csv(version.items.texts)) if is_csv else None
    return SimilarItems(version, ListOptions(n=export.options.n), export.filters, items)


def _write(store: Store, parts: Iterable["pa.Table"], destination: str, table: str, replace: bool) -> dict[str, Any]:
    where, columns = f"{table} at {destination}" if is_postgres(destination) else destination, list[str]()

    def check_versions(found: Iterable[str | None]) -> None:
        ours = {event.version for event in store.history().events}
        if not replace and not all(version in ours for version in found):
            raise InputError(
                f"{where} holds something that this store did not publish, so it was left as it is. "
                "Name another place in [publish], or run `tasteflow publish --replace` to replace it."
            )

    if is_postgres(destination):
        from tasteflow.io.sinks.postgres_table import replace_rows

        rows, columns = replace_rows(destination, table, parts, check_versions)
    else:
        from tasteflow.io.sinks.files import versions_in, write_tables

        path = Path(destination)
        check_versions(versions_in(path) if is_file(path) else ())
        path.parent.mkdir(parents=True, exist_ok=True)
        rows = write_tables(path, parts)
    return {"to": where, "rows": rows, "columns_left_out": columns}


@contextmanager
def _publishing_lock(store: Store) -> Iterator[None]:
    """The wait has a limit, so that a publisher that hangs cannot hang a rollback or the next run."""
    deadline = time.monotonic() + _LOCK_SECONDS
    while time.monotonic() < deadline:
        with store.locked("publishing", wait=False) as had:
            if had:
                yield
                return
        time.sleep(0.05)
    raise TransientError(f"Another process is still publishing from {store.address}.")


def _leave_out_changed_ids(export: Export) -> tuple[int, int]:
    """With an apostrophe before it, an ID is another ID. Returns how many users and items that costs."""
    from tasteflow.io.sinks.files import changed_in_csv

    version, visitors = export.version, export.options.visitors
    if visitors is not None and changed_in_csv([visitors]).any():
        raise InputError(f'In a CSV, `visitors` under [publish] cannot {FORMULA_IDS}. Choose another ID, such as "*".')
    users, items = export.leave_out(changed_in_csv(version.users.texts), changed_in_csv(version.items.texts))
    if not export.has_items or (users and not export.has_users):
        raise InputError(
            f"The IDs of all the {'users' if export.has_items else 'items'} {FORMULA_IDS}, so a CSV would be empty "
            f"and the published lists stay as they were. {EXACT_FORMATS}"
        )
    return users, items
