"""Pair generation: a Dask graph with a task for each block of items, on threads or across a cluster.

A task sums its items' co-rating pairs and keeps their nearest neighbours; see models/shared/similarity.py.
"""

from collections.abc import Callable, Sequence
from typing import Any

from tasteflow.kernels.arrays import Arrays
from tasteflow.models.base import Executor
from tasteflow.tasks.runtime.graphs import current, map_blocks, map_on_threads, require_memory, thread_count


def pairs(fit: Callable[[Executor], Arrays]) -> Arrays:
    return fit(Executor(_map, thread_count(), require_memory))


def _map(function: Callable[[Any], Any], blocks: Sequence[Any]) -> list[Any]:
    """A worker lays the ratings out before it can help, which is wasted if all have stages of their own."""
    cluster = current().cluster
    return (map_blocks if cluster and len(cluster.idle_workers()) > 1 else map_on_threads)(function, blocks)
