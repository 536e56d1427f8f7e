"""Where Dask graphs run: on threads, or on a cluster. The graphs are the same."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from functools import partial
from pathlib import Path
from threading import Lock
from typing import Any
from uuid import uuid4

import dask.threaded
import scipy.linalg  # noqa: F401  (its BLAS must be loaded before it can be held to one thread)
from dask.callbacks import Callback
from dask.delayed import delayed
from dask.system import CPU_COUNT
from dask.task_spec import Alias, DataNode, Task, TaskRef
from dask.utils import funcname
from threadpoolctl import ThreadpoolController

from tasteflow.errors import InputError
from tasteflow.kernels.arrays import Arrays, as_table, even_blocks
from tasteflow.tasks.runtime.compute import Compute
from tasteflow.tasks.runtime.memory import stay_within_limit
from tasteflow.tasks.runtime.parcels import Parcel
from tasteflow.text import progress

_compute: ContextVar[Compute] = ContextVar("compute", default=Compute())  # noqa: B039
_BLOCKS_AT_ONCE = 64


class _OneBlasThread:
    """The limit is the whole process's, and work overlaps, so it is lifted only when the last has finished."""

    def __init__(self) -> None:
        self._users, self._lock, self._blas = 0, Lock(), ThreadpoolController()

    def __enter__(self) -> None:
        with self._lock:
            self._users += 1
            if self._users == 1:
                self._limit = self._blas.limit(limits=1)

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._limit.restore_original_limits()


_one_blas_thread = _OneBlasThread()


@contextmanager
def computing(compute: Compute) -> Iterator[None]:
    """BLAS keeps to one thread, so that results do not depend on the number of workers."""
    token = _compute.set(compute)
    try:
        with _one_blas_thread:
            yield
    finally:
        _compute.reset(token)


def current() -> Compute:
    return _compute.get()


def thread_count() -> int:
    return int(current().workers or CPU_COUNT)


def map_blocks[Block, Result](function: Callable[[Block], Result], blocks: Sequence[Block]) -> list[Result]:
    """`function(block)` for every block, as one graph. It reaches each worker once, with any data that it holds."""
    return _with_shared(function, partial(_map, funcname(function), blocks))


def _map(label: str, blocks: Sequence[Any], shared: Any) -> list[Any]:
    name, call = _graph_name(label), _caller()
    source = Alias(name, shared.key) if hasattr(shared, "key") else DataNode(name, shared)
    tasks = [Task((name, at), call, TaskRef(name), DataNode(None, block)) for at, block in enumerate(blocks)]
    return list(_get({name: source} | {task.key: task for task in tasks}, [task.key for task in tasks]))


def map_on_threads[Block, Result](function: Callable[[Block], Result], blocks: Sequence[Block]) -> list[Result]:
    """For work that is smaller than its data."""
    with computing(replace(current(), cluster=None)):
        return map_blocks(function, blocks)


def stream_blocks[Block, Result](function: Callable[[Block], Result], blocks: Sequence[Block]) -> Iterator[Result]:
    """As `map_blocks`, for the flow of a cluster, with only some results in memory at once."""
    cluster = current().cluster
    assert cluster and not cluster.driver
    shared = cluster.share(function)
    for batch in even_blocks(len(blocks), _BLOCKS_AT_ONCE):
        yield from cluster.sharing(partial(_map, funcname(function), blocks[batch], shared))


def write_frame(function: Callable[[slice], Arrays], blocks: Sequence[slice], folder: Path) -> None:
    """A Dask DataFrame with a partition for each block, saved as Parquet. Workers need not share `folder`."""
    import dask.dataframe as dd

    partition = partial(_as_frame, function)
    columns = partition(slice(0, 0))

    def run(shared: Any) -> Any:
        name = _graph_name(funcname(function))
        held, task = delayed(shared, name=name, traverse=False), delayed(_caller(), name=f"{name}-task")
        partitions = [task(held, block, dask_key_name=f"{name}-{index}") for index, block in enumerate(blocks)]
        frame = dd.from_delayed(partitions, meta=columns, verify_meta=False)
        return frame.map_partitions(_as_parquet, meta=(None, object)).compute(scheduler=_get)

    folder.mkdir()
    for number, file in enumerate(_with_shared(partition, run)):
        (folder / f"part-{number:05}.parquet").write_bytes(file)


def _as_parquet(rows: Any) -> Any:
    import pandas as pd

    return pd.Series([rows.to_parquet(index=False, compression="zstd")], dtype=object)


def _as_frame(function: Callable[[slice], Arrays], block: slice) -> Any:
    return as_table(function(block)).to_pandas()


def _graph_name(label: str) -> str:
    return f"{label.strip('_<>')}-{uuid4().hex}"


def _with_shared[Result](value: Any, run: Callable[[Any], Result]) -> Result:
    if cluster := current().cluster:
        return cluster.sharing(lambda: run(cluster.share(value)))
    return run(Parcel(value))


def _get(graph: Any, keys: Any, **_: Any) -> Any:
    if cluster := current().cluster:
        return cluster.get(graph, keys)
    callbacks = [Callback(posttask=_after_block)._callback]
    return dask.threaded.get(graph, keys, num_workers=thread_count(), callbacks=callbacks)


def _caller() -> Callable[..., Any]:
    return on_worker if current().cluster else _call


def _call[Result](function: Parcel[Callable[..., Result]], *arguments: Any) -> Result:
    return function.open()(*arguments)


def on_worker[Result](function: Parcel[Callable[..., Result]], *arguments: Any) -> Result:
    from distributed import get_worker

    stay_within_limit(worker := get_worker())
    with computing(Compute(workers=worker.state.nthreads)):
        return _call(function, *arguments)


def _after_block(key: Any, result: Any, graph: Any, state: dict[str, Any], worker: Any) -> None:
    left = sum(len(state[status]) for status in ("ready", "waiting", "running"))
    if left:
        current().require_wanted()
    progress.advance(len(state["finished"]), len(state["finished"]) + left)


def require_memory(size: int, what: str, advice: str) -> None:
    """Refuse work that would end with the process being killed."""
    if size < 1 << 30:
        return
    from distributed import get_worker  # slow to import, but knows about containers' limits
    from distributed.system import MEMORY_LIMIT

    cluster, limit, who = current().cluster, MEMORY_LIMIT, "this machine"
    if cluster and cluster.driver:
        limit, who = get_worker().memory_manager.memory_limit or limit, f"the Dask worker {cluster.driver}"
    if size > 0.8 * limit:
        raise InputError(f"{what} would need about {size / 1e9:.1f} GB, and {who} has {limit / 1e9:.1f} GB. {advice}")
