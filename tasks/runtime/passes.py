"""Many short passes over the same blocks: on this process's threads, or across a cluster's workers."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, Any, NamedTuple
from uuid import uuid4

from tasteflow.kernels.arrays import Arrays, aligned
from tasteflow.kernels.lazy import Lazy
from tasteflow.models.base import Blocks, RowBlock, Step
from tasteflow.tasks.runtime.graphs import current, on_worker, thread_count
from tasteflow.tasks.runtime.parcels import Parcel

if TYPE_CHECKING:
    from tasteflow.tasks.runtime.cluster import Cluster

_LOOK_SECONDS = 5
"""How often a fit asks which workers are free to help."""


class Threads:
    def __init__(self, count: int) -> None:
        self._count, self._pool = count, ThreadPoolExecutor(count)

    def close(self) -> None:
        self._pool.shutdown()

    def map(self, function: Callable[[Any], Any], blocks: Sequence[Any]) -> list[Any]:
        """The calling thread takes blocks too, which saves waking one more, and lets Ctrl-C reach it."""
        current().require_wanted()
        results, waiting = [None] * len(blocks), iter(range(len(blocks)))

        def work() -> None:
            for index in waiting:
                results[index] = function(blocks[index])

        others = [self._pool.submit(work) for _ in range(min(self._count, len(blocks)) - 1)]
        work()
        for other in others:
            other.result()
        return results


class LocalPasses:
    """A `Pass` on this process's threads."""

    def __init__(self, threads: Threads) -> None:
        self._threads = threads
        self.kept: dict[Blocks, Sequence[RowBlock]] = {}

    def __call__(self, step: Step, blocks: Blocks, own: Arrays, others: Arrays, small: Any) -> list[Any]:
        if blocks not in self.kept:
            self.kept[blocks] = blocks.read()
        return self._threads.map(partial(_take_step, step, own, 0, others, small), self.kept[blocks])


def _take_step(step: Step, own: Arrays, first: int, others: Arrays, small: Any, block: RowBlock) -> Any:
    """`own` has the rows from `first`."""
    rows = slice(block.rows.start - first, block.rows.stop - first)
    return step(block, {name: values[rows] for name, values in own.items()}, others, small)


class _Share(NamedTuple):
    """One worker's run of the blocks."""

    worker: str
    rows: slice
    blocks: Any
    """A future, which keeps them there."""


class SpreadPasses:
    """A `Pass` across the workers that drive no other stage. Its tasks change nothing, so any can be done again."""

    def __init__(self, cluster: "Cluster", on_threads: LocalPasses) -> None:
        self._cluster, self._on_threads = cluster, on_threads
        self._workers: dict[str, int] = {}
        self._idle: dict[str, int] | None = None
        self._looked = -float("inf")
        self._shares: dict[Blocks, list[_Share]] = {}
        self._sent: dict[str, tuple[Any, Any]] = {}
        """By name: an array, and the future of it as it is now."""

    def _look_for_workers(self) -> None:
        """Reading its blocks takes a worker a while, so one that may only be between two stages is not asked yet."""
        idle, self._looked = self._cluster.idle_workers(), time.monotonic()
        workers, self._idle = {name: count for name, count in idle.items() if name in (self._idle or idle)}, idle
        if workers != self._workers:
            self._workers, self._shares, self._sent, self._on_threads.kept = workers, {}, {}, {}

    def __call__(self, step: Step, blocks: Blocks, own: Arrays, others: Arrays, small: Any) -> list[Any]:
        def attempt() -> list[Any]:
            if time.monotonic() - self._looked > _LOOK_SECONDS:
                self._look_for_workers()
            if len(self._workers) < 2:
                return self._on_threads(step, blocks, own, others, small)
            try:
                return self._spread(step, blocks, own, others, small)
            except BaseException:  # a worker may have died, with what it kept
                self._shares, self._sent, self._looked = {}, {}, -float("inf")
                raise

        results = self._cluster.sharing(attempt)
        self._sent = {name: sent for name, sent in self._sent.items() if name not in own}
        return results

    def _spread(self, step: Step, blocks: Blocks, own: Arrays, others: Arrays, small: Any) -> list[Any]:
        cluster, arrays = self._cluster, own | others
        if blocks not in self._shares:
            self._shares[blocks] = self._deal(blocks)
        for name, array in arrays.items():
            if name not in self._sent or self._sent[name][0] is not array:
                self._sent[name] = array, cluster.share(array)
        shares, task = self._shares[blocks], cluster.share(_Task(step, list(own), list(others), small))
        sent = [self._sent[name][1] for name in (*own, *others)]
        answers = cluster.gather([self._submit(each.worker, on_worker, task, each.blocks, *sent) for each in shares])
        for share, (changed, _) in zip(shares, answers, strict=True):
            for name, values in changed.items():
                own[name][share.rows] = values
        return [result for _, results in answers for result in results]

    def _deal(self, blocks: Blocks) -> list[_Share]:
        """The blocks are of about equal cost, so each worker gets a run in proportion to its threads."""
        per_thread = len(blocks.rows) / sum(self._workers.values())
        ends = [round(per_thread * threads) for threads in accumulate(self._workers.values(), initial=0)]
        shares = []
        for worker, (start, stop) in zip(self._workers, pairwise(ends), strict=True):
            if start < stop:
                run = blocks.run(slice(start, stop))
                # As a task's result, they are on that worker alone. Dask would drop a mere copy between two passes.
                kept = self._submit(worker, on_worker, self._cluster.share(partial(Lazy, run.read)))
                shares.append(_Share(worker, slice(run.rows[0].start, run.rows[-1].stop), kept))
        return shares

    def _submit(self, worker: str, function: Callable[..., Any], *arguments: Any) -> Any:
        placed = {"workers": [worker], "allow_other_workers": True, "priority": 1}
        return self._cluster.client.submit(function, *arguments, key=f"pass-{uuid4().hex}", **placed)


class _Task(NamedTuple):
    step: Step
    own: list[str]
    others: list[str]
    small: Any

    def __call__(self, kept: Lazy[Sequence[RowBlock]], *sent: Parcel[Any]) -> tuple[Arrays, list[Any]]:
        """Returns these blocks' rows of the `own` arrays, as changed, and each block's result."""
        blocks, arrays = kept.get(), dict(zip([*self.own, *self.others], (each.open() for each in sent), strict=True))
        first, others = blocks[0].rows.start, {name: aligned(arrays[name]) for name in self.others}
        own = {name: aligned(arrays[name][first : blocks[-1].rows.stop], copy=True) for name in self.own}
        with closing(Threads(thread_count())) as threads:
            return own, threads.map(partial(_take_step, self.step, own, first, others, self.small), blocks)
