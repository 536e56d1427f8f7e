"""Deleting runs from the store's prefect.db.

This goes to SQLite directly. Prefect's API leaves a deleted run's events behind, and needs a server.
"""

import json
import sqlite3
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from tasteflow.deployments.home import delete_saved_errors
from tasteflow.paths import exists

RUNS_KEPT = 200
"""Of each flow, so that many on-demand runs do not push the retrains out."""

EVENT_COPIES = {"automation_bucket": "last_event", "automation_event_follower": "follower"}
"""The tables and columns where automations keep events that they have seen."""

_RUNS_AT_ONCE = 50  # a running server waits for each batch
_RUNS = "SELECT value FROM json_each(:runs)"
_RESOURCES = "SELECT 'prefect.flow-run.' || value FROM json_each(:runs)"
_EVENTS = f"SELECT event_id FROM event_resources WHERE resource_id IN ({_RESOURCES})"
_DELETIONS = (
    f"DELETE FROM events WHERE id IN ({_EVENTS})",
    f"DELETE FROM event_resources WHERE event_id IN ({_EVENTS})",
    f"DELETE FROM log WHERE flow_run_id IN ({_RUNS})",
    f"DELETE FROM artifact WHERE flow_run_id IN ({_RUNS})",
    f"DELETE FROM artifact_collection WHERE flow_run_id IN ({_RUNS})",
    f"DELETE FROM flow_run WHERE id IN ({_RUNS})",  # its states and task runs go by cascade
)


@contextmanager
def open_database(home: Path) -> Iterator[sqlite3.Connection | None]:
    """None if no server has set one up yet."""
    file = home / "prefect.db"
    if not exists(file):
        yield None
        return
    try:
        with closing(sqlite3.connect(file, timeout=60, isolation_level="IMMEDIATE")) as database:
            database.execute("PRAGMA foreign_keys = ON")
            tables = {name for (name,) in database.execute("SELECT name FROM sqlite_master")}
            yield database if tables >= {"events", *EVENT_COPIES} else None
    except sqlite3.Error as error:
        raise OSError(f"Cannot delete runs from {file}: {error}.") from None


def delete_runs(database: sqlite3.Connection, runs: Collection[str]) -> None:
    """With their tasks, logs, artifacts and events."""
    listed = list(runs)
    for start in range(0, len(listed), _RUNS_AT_ONCE):
        with database:
            for statement in _DELETIONS:
                database.execute(statement, {"runs": json.dumps(listed[start : start + _RUNS_AT_ONCE])})


def prune(home: Path) -> None:
    """Delete all but each flow's newest finished runs. SQLite reuses their space, so the file stops growing."""
    delete_saved_errors(home)
    with open_database(home) as database:
        if database is None:
            return
        old = database.execute(
            """
            SELECT id FROM (
                SELECT id, row_number() OVER (PARTITION BY flow_id ORDER BY state_timestamp DESC) AS place
                FROM flow_run WHERE state_type IN ('COMPLETED', 'FAILED', 'CRASHED', 'CANCELLED')
            ) WHERE place > ?
            """,
            [RUNS_KEPT],
        ).fetchall()
        delete_runs(database, [run for (run,) in old])
        if len(old) > RUNS_KEPT:  # more space was freed than will ever be reused
            database.execute("VACUUM")
