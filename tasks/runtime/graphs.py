"""Where Dask graphs run: on threads, or on a cluster. The graphs are the same."""

import operator
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar
from uuid import uuid4

import dask.threaded
import scipy.linalg  # noqa: F401  (its BLAS must be loaded before it can be held to one thread)
from dask.callbacks import Callback
from dask.delayed import delayed
from dask.system import CPU_COUNT
from dask.task_spec import DataNode, Task, TaskRef
from dask.utils import funcname
from threadpoolctl import ThreadpoolController

from tasteflow.errors import InputError
from tasteflow.kernels.arrays import Arrays, as_table
from tasteflow.tasks.runtime.compute import Compute
from tasteflow.text import progress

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


def map_blocks(function: Callable[[_Block], _Result], blocks: Sequence[_Block]) -> list[_Result]:
    """`function(block)` for every block, as one graph. It reaches each worker once, with any data that it holds."""
    name = _graph_name(function)
    tasks = [Task((name, at), _caller(), TaskRef(name), DataNode(None, block)) for at, block in enumerate(blocks)]
    return list(
        _get({name: DataNode(name, function)} | {task.key: task for task in tasks}, [task.key for task in tasks])
    )


def write_frame(function: Callable[[slice], Arrays], blocks: Sequence[slice], folder: Path) -> None:
    """A Dask DataFrame with a partition for each block, saved as Parquet."""
    import dask.dataframe as dd

    name, partition = _graph_name(function), partial(_as_frame, function)
    held, task = delayed(partition, name=name, traverse=False), delayed(_caller(), name=f"{name}-task")
    partitions = [task(held, block, dask_key_name=f"{name}-{index}") for index, block in enumerate(blocks)]
    frame = dd.from_delayed(partitions, meta=partition(slice(0, 0)), verify_meta=False)
    folder.mkdir()
    frame.map_partitions(_save_partition, folder, meta=(None, int)).compute(scheduler=_get)


def _save_partition(rows: Any, folder: Path, partition_info: dict[str, Any]) -> Any:
    """Dask's own `to_parquet` takes a * in the store's path for a pattern."""
    with (folder / f"part-{partition_info['number']:05}.parquet").open("wb") as file:
        rows.to_parquet(file, index=False)
    return rows.index[:0].to_series()


def _as_frame(function: Callable[[slice], Arrays], block: slice) -> Any:
    return as_table(function(block)).to_pandas()


def _graph_name(function: Callable[..., Any]) -> str:
    return f"{funcname(function).strip('_<>')}-{uuid4().hex}"


def _get(graph: Any, keys: Any, **_: Any) -> Any:
    if client := current().client:
        from tasteflow.tasks.runtime.cluster import compute

        return compute(client, graph, keys, current().ended)
    callbacks = [Callback(posttask=_report_progress)._callback]
    return dask.threaded.get(graph, keys, num_workers=thread_count(), callbacks=callbacks)


def _caller() -> Callable[..., Any]:
    return _on_worker if current().client else operator.call


def _on_worker(function: Callable[[_Block], _Result], block: _Block) -> _Result:
    from distributed import get_worker

    _blas().limit(limits=1)
    _compute.set(Compute(workers=get_worker().state.nthreads))
    return function(block)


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
