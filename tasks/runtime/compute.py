"""What a run may compute on. It is apart from `graphs`, so that a run with nothing to do never loads Dask."""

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


class DataSize(NamedTuple):
    ratings: int = 0
    users: int = 0
    items: int = 0
    columns: int = 0


@dataclass(frozen=True)
class Compute:
    workers: int | None = None
    sql_memory: str | None = None
    cluster: "Cluster | None" = None
    """With none, graphs run on threads."""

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
