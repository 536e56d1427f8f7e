"""Telling a dead run from a live one.

A killed process reports nothing, so Prefect would show its run as Running for ever. Each run's process
therefore locks a file named after the run. The system lets go of that lock however the process ends.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING
from uuid import UUID

from tasteflow.deployments.home import make_private
from tasteflow.paths import exists
from tasteflow.store.locks import lock

if TYPE_CHECKING:
    from prefect.client.orchestration import SyncPrefectClient

UNDER_WAY = ("PENDING", "RUNNING", "CANCELLING")


@contextmanager
def claim(home: Path, run: UUID) -> Iterator[None]:
    """The file stays until it is released, since the server may not have heard how the run ended."""
    make_private(home)
    file = _file(home, run)
    file.parent.mkdir(exist_ok=True)
    draft = file.with_suffix(".draft")  # so that the claim is never seen unlocked
    with lock(draft):
        draft.replace(file)
        yield


def release(home: Path, run: UUID) -> None:
    _file(home, run).unlink(missing_ok=True)


def abandoned(home: Path) -> list[UUID]:
    """The runs whose process has gone."""
    claimed = [UUID(file.stem) for file in home.glob("claims/*.lock")]
    return [run for run in claimed if not _is_held(home, run)]


def report_dead(client: "SyncPrefectClient", home: Path, runs: Iterable[UUID]) -> None:
    """Mark as Crashed those of `runs` that are under way, and that no living process claims."""
    from prefect.exceptions import ObjectNotFound

    for run in runs:
        if not _is_held(home, run):
            with suppress(ObjectNotFound):
                _end(client, run)
            release(home, run)


def _end(client: "SyncPrefectClient", run: UUID) -> None:
    from prefect.client.schemas.filters import FlowRunFilter, TaskRunFilter
    from prefect.states import Cancelled, Crashed

    state = client.read_flow_run(run).state
    if state is None or not (state.type in UNDER_WAY or state.is_crashed()):
        return
    ending = Cancelled if state.is_cancelling() else Crashed
    message = "Its process ended without a word: it was killed, or lost its server. Finished stages are kept."
    if not state.is_final():
        client.set_flow_run_state(run, ending(message=message), force=True)
    for task in client.read_task_runs(
        flow_run_filter=FlowRunFilter.model_validate({"id": {"any_": [run]}}),
        task_run_filter=TaskRunFilter.model_validate({"state": {"type": {"any_": UNDER_WAY}}}),
    ):
        client.set_task_run_state(task.id, ending(message=message), force=True)


def _is_held(home: Path, run: UUID) -> bool:
    file = _file(home, run)
    if not exists(file):
        return False
    with lock(file, shared=True, wait=False) as free:
        return not free


def _file(home: Path, run: UUID) -> Path:
    return home / "claims" / f"{run}.lock"
