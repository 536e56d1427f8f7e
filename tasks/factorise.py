"""Matrix factorisation: alternating passes over blocks of users and of items.

A pass is short, and as a graph it would be all scheduling. So threads take its blocks directly; and on a cluster each
worker gets one task, for the blocks that it keeps. See runtime/passes.py.
"""

from collections.abc import Callable
from contextlib import closing

from tasteflow.kernels.arrays import Arrays
from tasteflow.models.base import Executor, Pass
from tasteflow.tasks.runtime.graphs import current, require_memory, thread_count
from tasteflow.tasks.runtime.passes import LocalPasses, SpreadPasses, Threads

LEAST_RATINGS_TO_SPREAD = 3_000_000
"""With fewer, sending the factors takes longer than another worker saves."""


def factorise(fit: Callable[[Executor], Arrays], n_ratings: int) -> Arrays:
    with closing(Threads(thread_count())) as threads:
        local, cluster = LocalPasses(threads), current().cluster
        passes: Pass = SpreadPasses(cluster, local) if cluster and n_ratings >= LEAST_RATINGS_TO_SPREAD else local
        return fit(Executor(threads.map, thread_count(), require_memory, passes))
