"""What a run may compute on. It is apart from `graphs`, so that a run with nothing to do never loads Dask."""

from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import version
from threading import Event
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from distributed import Client


@dataclass(frozen=True)
class Compute:
    workers: int | None = None
    sql_memory: str | None = None
    client: "Client | None" = None
    """Of a Dask cluster. With none, graphs run on threads."""
    ended: Event = field(default_factory=Event)
    """Set when the run is over, for any of its stages that still wait on the cluster."""


@cache
def library_versions() -> dict[str, str]:
    """Of those that can change a result."""
    return {library: version(library) for library in ("duckdb", "numba", "numpy", "pyarrow", "scipy")}
