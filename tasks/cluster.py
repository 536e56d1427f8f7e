"""Where Dask graphs run: on threads, or on a cluster. The graphs are the same."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar
from uuid import uuid4

import dask.threaded
import scipy.linalg  # noqa: F401  (its BLAS must be loaded before it can be held to one thread)
from dask.callbacks import Callback
from dask.delayed import delayed
from dask.system import CPU_COUNT
from dask.task_spec import DataNode, Task, TaskRef
from tasteflow.tasks.compute import Compute
from threadpoolctl import ThreadpoolController

from tasteflow import progress
from tasteflow.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

_Shared = TypeVar("_Shared")
_Block = TypeVar("_Block")
_Result = TypeVar("_Result")

_compute: ContextVar[Compute] = ContextVar("compute", default=Compute())  # noqa: B039
_blas = cache(ThreadpoolController)

# A graph's one large input is put in it on purpose. Scattered instead, it would be lost with its worker.
warnings.filterwarnings("ignore", "Sending large graph", UserWarning, "distributed")


@contextmanager
def computing(compute: Compute) -> Iterator[None]:
    """BLAS keeps to one thread, so that results do not depend on the number of workers."""
    token = _compute.set(compute)
    try:
        with _blas().limit(limits=1):
            yield
    finally:
        _compute.reset(token)


def current() -> Compute:
    return _compute.get()


def thread_count() -> int:
    return int(current().workers or CPU_COUNT)


def map_blocks(
    function: Callable[[_Shared, _Block], _Result], shared: _Shared, blocks: Sequence[_Block]
) -> list[_Result]:
    """`function(shared, block)` for every block, as one graph. `shared` reaches each worker once."""
    name = f"{function.__name__.strip('_')}-{uuid4().hex}"
    keys = [(name, index) for index in range(len(blocks))]
    graph: dict[Any, Any] = {name: DataNode(name, shared)}
    for key, block in zip(keys, blocks, strict=True):
        graph[key] = Task(key, _as_task(function), TaskRef(name), DataNode(None, block))
    return list(_get(graph, keys))


def run_alone(function: Callable[[_Shared, _Block], _Result], shared: _Shared, argument: _Block) -> _Result:
    """One task that spreads its own work over a `Team`. With no cluster it runs here, where Ctrl-C reaches it."""
    return map_blocks(function, shared, [argument])[0] if current().client else function(shared, argument)


def write_frame(
    function: Callable[[_Shared, slice], "pd.DataFrame"], shared: _Shared, blocks: Sequence[slice], folder: Path
) -> None:
    """A Dask DataFrame with a partition for each block, saved as Parquet."""
    import dask.dataframe as dd

    name = f"{function.__name__.strip('_')}-{uuid4().hex}"
    meta, task = function(shared, slice(0, 0)), delayed(_as_task(function), name=f"{name}-task")
    held = delayed(shared, name=name, traverse=False)
    partitions = [task(held, block, dask_key_name=f"{name}-{index}") for index, block in enumerate(blocks)]
    dd.from_delayed(partitions, meta=meta, verify_meta=False).to_parquet(
        folder,
        write_index=False,
        name_function=lambda index: f"part-{index:05}.parquet",
        compute_kwargs={"scheduler": _get},
    )


def _get(graph: Any, keys: Any, **_: Any) -> Any:
    if client := current().client:
        from tasteflow.tasks.remote import compute

        return compute(client, graph, keys, current().ended)
    callbacks = [Callback(posttask=_report_progress)._callback]
    return dask.threaded.get(graph, keys, num_workers=thread_count(), callbacks=callbacks)


def _as_task(function: Callable[[_Shared, _Block], _Result]) -> Callable[[_Shared, _Block], _Result]:
    if not current().client:
        return function

    def on_worker(shared: _Shared, block: _Block) -> _Result:
        return _on_worker(function, shared, block)

    return on_worker


def _on_worker(function: Callable[[_Shared, _Block], _Result], shared: _Shared, block: _Block) -> _Result:
    from distributed import get_worker

    _blas().limit(limits=1)
    _compute.set(Compute(workers=get_worker().state.nthreads))
    return function(shared, block)


def _report_progress(key: Any, result: Any, graph: Any, state: dict[str, Any], worker: Any) -> None:
    left = sum(len(state[status]) for status in ("ready", "waiting", "running"))
    progress.advance(len(state["finished"]), len(state["finished"]) + left)


def require_memory(size: int, what: str, advice: str) -> None:
    """Refuse work that would end with the process being killed."""
    if size < 1 << 30:
        return
    from distributed.system import MEMORY_LIMIT  # slow to import, but knows about containers' limits

    if size > 0.8 * MEMORY_LIMIT:
        raise InputError(
            f"{what} would need about {size / 1e9:.1f} GB, and this machine has {MEMORY_LIMIT / 1e9:.1f} GB. {advice}"
        )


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
