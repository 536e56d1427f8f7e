"""Matrix factorisation: alternating passes over blocks of users and of items, as one Dask task.

The task owns its arrays and spreads each pass over threads. As a graph, such short steps would be all scheduling.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from tasteflow.kernels.arrays import Arrays
from tasteflow.models.base import Executor
from tasteflow.tasks.runtime.graphs import current, map_blocks, require_memory, thread_count


def factorise(fit: Callable[[Executor], Arrays]) -> Arrays:
    """With no cluster it runs on this thread, where Ctrl-C reaches it."""
    return map_blocks(_on_threads, [fit])[0] if current().client else _on_threads(fit)


def _on_threads(fit: Callable[[Executor], Arrays]) -> Arrays:
    def run_pass(function: Callable[[Any], Any], blocks: Sequence[Any]) -> list[Any]:
        """The calling thread takes blocks too, which saves waking one more."""
        results, waiting = [None] * len(blocks), iter(range(len(blocks)))

        def work() -> None:
            for index in waiting:
                results[index] = function(blocks[index])

        others = [pool.submit(work) for _ in range(min(threads, len(blocks)) - 1)]
        work()
        for other in others:
            other.result()
        return results

    with ThreadPoolExecutor(threads := thread_count()) as pool:
        return fit(Executor(run_pass, threads, require_memory))
