"""Where Dask graphs run."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar
from uuid import uuid4

import dask.config
import dask.threaded
import scipy.linalg  # noqa: F401  (its BLAS must be loaded before it can be held to one thread)
from dask.callbacks import Callback
from dask.delayed import delayed
from dask.system import CPU_COUNT
from dask.task_spec import DataNode, Task, TaskRef
from tasteflow.tasks.compute import Compute
from threadpoolctl import threadpool_limits

from tasteflow import progress
from tasteflow.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

_Shared = TypeVar("_Shared")
_Block = TypeVar("_Block")
_Result = TypeVar("_Result")


@contextmanager
def computing(compute: Compute) -> Iterator[None]:
    """Run graphs on threads. BLAS keeps to one, so that results do not depend on the worker count."""
    threads = dask.config.set(scheduler="threads", num_workers=compute.workers)
    with threads, threadpool_limits(1), Callback(posttask=_report_progress):
        yield


def thread_count() -> int:
    return int(dask.config.get("num_workers", None) or CPU_COUNT)


def map_blocks(
    function: Callable[[_Shared, _Block], _Result], shared: _Shared, blocks: Sequence[_Block]
) -> list[_Result]:
    """`function(shared, block)` for every block, as one graph."""
    name = f"{function.__name__.strip('_')}-{uuid4().hex}"
    keys = [(name, index) for index in range(len(blocks))]
    graph: dict[Any, Any] = {name: DataNode(name, shared)}
    for key, block in zip(keys, blocks, strict=True):
        graph[key] = Task(key, function, TaskRef(name), DataNode(None, block))
    return list(dask.threaded.get(graph, keys, num_workers=thread_count()))


def require_memory(size: int, what: str, advice: str) -> None:
    """Refuse work that would end with the process being killed."""
    if size < 1 << 30:
        return
    from distributed.system import MEMORY_LIMIT  # slow to import, but knows about containers' limits

    if size > 0.8 * MEMORY_LIMIT:
        raise InputError(
            f"{what} would need about {size / 1e9:.1f} GB, and this machine has {MEMORY_LIMIT / 1e9:.1f} GB. {advice}"
        )


def _report_progress(key: Any, result: Any, graph: Any, state: dict[str, Any], worker: Any) -> None:
    left = sum(len(state[status]) for status in ("ready", "waiting", "running"))
    progress.advance(len(state["finished"]), len(state["finished"]) + left)


def run_alone(function: Callable[[_Shared, _Block], _Result], shared: _Shared, argument: _Block) -> _Result:
    """A graph of one task, which spreads its own work over threads. It runs where Ctrl-C can reach it."""
    return function(shared, argument)


class Team:
    """Threads for one task that owns its arrays. As a graph, such short steps would be all scheduling."""

    def __init__(self) -> None:
        self.size = thread_count()
        self._pool = ThreadPoolExecutor(self.size)

    def __enter__(self) -> "Team":
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.shutdown()

    def map(self, function: Callable[[_Block], _Result], blocks: Sequence[_Block]) -> list[_Result]:
        """In order. The calling thread takes blocks too, which saves waking one more."""
        results: dict[int, _Result] = {}
        waiting = iter(range(len(blocks)))

        def work() -> None:
            for index in waiting:
                results[index] = function(blocks[index])

        others = [self._pool.submit(work) for _ in range(min(self.size, len(blocks)) - 1)]
        work()
        for other in others:
            other.result()
        return [results[index] for index in range(len(blocks))]


def write_frame(
    function: Callable[[_Shared, slice], "pd.DataFrame"],
    shared: _Shared,
    blocks: Sequence[slice],
    folder: Path,
) -> None:
    """A Dask DataFrame with a partition for each block, saved as Parquet."""
    import dask.dataframe as dd

    name = f"{function.__name__.strip('_')}-{uuid4().hex}"
    held = delayed(shared, name=name, traverse=False)
    partitions = [delayed(function)(held, block, dask_key_name=f"{name}-{i}") for i, block in enumerate(blocks)]
    frame = dd.from_delayed(partitions, meta=function(shared, slice(0, 0)), verify_meta=False)
    frame.to_parquet(folder, write_index=False, name_function=lambda index: f"part-{index:05}.parquet")
