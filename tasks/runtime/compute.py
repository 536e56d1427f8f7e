"""What a run may compute on. It is apart from `graphs`, so that a run with nothing to do never loads Dask."""

import time
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from tasteflow.tasks.runtime.cluster import Cluster


TURN: ContextVar[int] = ContextVar("turn", default=0)
"""Of stages that wait for a worker, that with the lowest goes first."""
_GRACE_SECONDS = 3
"""How long a flow waits for a fit that began ahead of it. Until the flow begins, Prefect knows nothing of the run."""


class DataSize(NamedTuple):
    ratings: int = 0
    users: int = 0
    items: int = 0
    columns: int = 0


class HeadStart:
    """The time in which stages are built ahead of their flow, with no Prefect."""

    def __init__(self, is_over: Callable[[], bool]) -> None:
        self._is_over, self._ended = is_over, float("inf")

    def require_not_over(self, grace: float = 0) -> None:
        if self._is_over():
            self._ended = min(self._ended, time.monotonic())
        if time.monotonic() >= self._ended + grace:
            raise InterruptedError("The flow can begin.")


@dataclass(frozen=True)
class Compute:
    workers: int | None = None
    sql_memory: str | None = None
    cluster: "Cluster | None" = None
    """With none, graphs run on threads."""
    head_start: HeadStart | None = None

    def require_wanted(self) -> None:
        """Long work calls this between its steps."""
        if self.cluster:
            self.cluster.require_not_ended()
        if self.head_start:
            self.head_start.require_not_over(_GRACE_SECONDS)

    def here[Result](self, work: Callable[[], Result]) -> Result:
        from tasteflow.tasks.runtime.graphs import computing

        with computing(self):
            return work()

    def anywhere[Result](self, work: Callable[[], Result]) -> Result:
        """On a worker if there is a cluster, so that the flow's process never holds the ratings.

        `work` holds references alone, and its result is small.
        """
        return self.cluster.drive(work, self.sql_memory) if self.cluster else self.here(work)


@cache
def library_versions() -> dict[str, str]:
    """Of those that can change a result."""
    return {library: version(library) for library in ("duckdb", "numba", "numpy", "pyarrow", "scipy")}
