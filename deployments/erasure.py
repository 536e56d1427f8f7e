"""For `tasteflow forget`: removes users' IDs from everything in the store's prefect/ folder."""

import html
import json
import re
import sqlite3
import time
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any

from tasteflow.deployments.database import EVENT_COPIES, delete_runs, open_database
from tasteflow.deployments.home import delete_saved_errors
from tasteflow.paths import exists
from tasteflow.store.versions import Store
from tasteflow.text import printable

_PATIENCE = 60
_SETTLE_SECONDS = 3
"""A server writes a run's last events and task states a second after it gets them."""

_TEXTS_BY_RUN = """
    SELECT id, json_extract(parameters, '$.config.data.query') FROM flow_run
    UNION ALL SELECT flow_run_id, message FROM flow_run_state
    UNION ALL SELECT flow_run_id, message FROM task_run_state JOIN task_run ON task_run.id = task_run_id
    UNION ALL SELECT flow_run_id, message FROM log
    UNION ALL SELECT flow_run_id, description FROM artifact
    UNION ALL SELECT flow_run_id, data FROM artifact WHERE type != 'image'
    UNION ALL SELECT flow_run_id, description FROM artifact_collection
    UNION ALL SELECT flow_run_id, data FROM artifact_collection WHERE type != 'image'
"""
_WITHOUT_ERROR = "SELECT id FROM flow_run WHERE state_name NOT IN ('Failed', 'Crashed', 'TimedOut')"
_TYPED_BY_PEOPLE = "SELECT id, json_extract(parameters, '$.user', '$.reason') FROM flow_run"
_EVENTS_OF_NO_RUN = """
    SELECT id, resource, payload FROM events WHERE id NOT IN (
        SELECT event_id FROM event_resources WHERE resource_id IN (SELECT 'prefect.flow-run.' || id FROM flow_run)
    )
"""


def erase_runs_about(store: Store, users: Collection[str]) -> int:
    """Delete every run that names one of `users`, and return how many there were. `up` may be running."""
    home = store.prefect_home
    if not exists(home) or not any(users):
        return 0
    names = _Names(users)
    log = home / "server.log"
    if exists(log) and names.named_in(log.read_text(errors="replace")):
        log.write_bytes(b"")
    with store.locked_here("server", wait=False) as no_server, open_database(home) as database:
        if database is None:
            return 0
        runs = _runs_naming(database, names)
        if runs and not no_server:
            _wait_until_recorded(database, runs)
        deleted = len(runs & {run for (run,) in database.execute("SELECT id FROM flow_run")})
        delete_runs(database, runs)
        delete_saved_errors(home)
        _delete_stray_events(database, names, runs)
        # Deleted rows stay in free pages and in the write-ahead log until those are rewritten.
        database.execute("VACUUM")
        if database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
            raise OSError(f"Another program is reading {home / 'prefect.db'}. Close it, and run this again.")
    return deleted


class _Names:
    """Finds IDs in text, however Prefect or an error message has spelt them."""

    def __init__(self, users: Collection[str]) -> None:
        # Error messages cut a long ID short, and may be quoted within one another.
        cut = {user[:length] for user in users if user for length in (80, 200, None)}
        escaped = {repr(user)[1:-1] for user in cut}
        spellings = {*cut, *escaped, *map(printable, cut), *(repr(user)[1:-1] for user in escaped)}
        any_of = "|".join(map(re.escape, spellings))
        # Not within a longer word, or as decimals or a line's number. In a quoted row, \t ends a word too.
        self._word = re.compile(
            rf"(?:(?<![^\W_])(?<!\d\.)(?<!line )|(?<=\\[tnr]))(?:{any_of})(?![^\W_])", re.IGNORECASE
        )
        self._quoted = re.compile(rf"""(['"])(?:{any_of})\\?\1""")

    def named_in(self, stored: Any, only_quoted: bool = False) -> bool:
        pattern = self._quoted if only_quoted else self._word
        return any(pattern.search(text) or pattern.search(html.unescape(text)) for text in _texts(stored))


def _texts(value: Any) -> Iterator[str]:
    """The values within JSON, which may hold more JSON."""
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _texts(inner)
    elif value is not None:
        if isinstance(value, str) and value.startswith(("{", "[", '"')):
            with suppress(ValueError):
                yield from _texts(json.loads(value))
                return
        yield str(value)


def _runs_naming(database: sqlite3.Connection, names: _Names) -> set[str]:
    """Also those that were deleted in the UI and left something behind."""
    # These are full of counts, ranks and item IDs. Beyond what a person typed, they would name a user only in quotes.
    ordinary = {run for (run,) in database.execute(_WITHOUT_ERROR)}
    asked = {run for run, text in database.execute(_TYPED_BY_PEOPLE) if names.named_in(text)}
    texts = database.execute(_TEXTS_BY_RUN)
    return asked | {run for run, text in texts if run and names.named_in(text, only_quoted=run in ordinary)}


def _wait_until_recorded(database: sqlite3.Connection, runs: set[str]) -> None:
    """A run that was deleted while under way would go on to write its logs and artifacts."""
    under_way = """
        SELECT id FROM flow_run WHERE state_type IN ('PENDING', 'RUNNING', 'CANCELLING')
        OR state_type = 'SCHEDULED' AND next_scheduled_start_time < datetime('now', '+5 seconds')
    """
    deadline = time.monotonic() + _PATIENCE
    while time.monotonic() < deadline and runs & {run for (run,) in database.execute(under_way)}:
        time.sleep(0.2)
    time.sleep(_SETTLE_SECONDS)


def _delete_stray_events(database: sqlite3.Connection, names: _Names, runs: set[str]) -> None:
    with database:
        for event, *texts in database.execute(_EVENTS_OF_NO_RUN).fetchall():
            if names.named_in(texts):
                database.execute("DELETE FROM events WHERE id = ?", [event])
                database.execute("DELETE FROM event_resources WHERE event_id = ?", [event])
        for table, column in EVENT_COPIES.items():
            for row, text in database.execute(f"SELECT id, {column} FROM {table} WHERE {column} NOT NULL").fetchall():
                if names.named_in(text) or any(run in text for run in runs):
                    database.execute(f"DELETE FROM {table} WHERE id = ?", [row])
