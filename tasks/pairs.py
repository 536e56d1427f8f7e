"""Pair generation: a Dask graph with a task for each block of items, on threads or across a cluster.

A task sums its items' co-rating pairs and keeps their nearest neighbours; see models/shared/similarity.py.
"""

from collections.abc import Callable

from tasteflow.kernels.arrays import Arrays
from tasteflow.models.base import Executor
from tasteflow.tasks.runtime.graphs import map_blocks, require_memory, thread_count


def pairs(fit: Callable[[Executor], Arrays]) -> Arrays:
    return fit(Executor(map_blocks, thread_count(), require_memory))
