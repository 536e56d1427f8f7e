"""Many short passes over the same blocks: on this process's threads, or across a cluster's workers."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, Any, NamedTuple
from uuid import uuid4

from tasteflow.kernels.arrays import Arrays
from tasteflow.models.base import Pass, RowBlock, Step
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
        if cluster := current().cluster:
            cluster.require_not_ended()
        results, waiting = [None] * len(blocks), iter(range(len(blocks)))

        def work() -> None:
            for index in waiting:
                results[index] = function(blocks[index])

        others = [self._pool.submit(work) for _ in range(min(self._count, len(blocks)) - 1)]
        work()
        for other in others:
            other.result()
        return results


class _Share(NamedTuple):
    """One worker's run of the blocks."""

    worker: str
    rows: slice
    blocks: Any
    """A future, which keeps them there."""


class SpreadPasses:
    """A `Pass` across the workers that drive no other stage. Its tasks change nothing, so any can be done again."""

    def __init__(self, cluster: "Cluster", on_threads: Pass) -> None:
        self._cluster, self._on_threads = cluster, on_threads
        self._workers: dict[str, int] = {}
        self._looked = -float("inf")
        self._shares: dict[int, list[_Share]] = {}
        self._sent: dict[str, tuple[Any, Any]] = {}
        """By name: an array, and the future of it as it is now."""

    def __call__(self, step: Step, blocks: Sequence[RowBlock], own: Arrays, others: Arrays, small: Any) -> list[Any]:
        def attempt() -> list[Any]:
            if time.monotonic() - self._looked > _LOOK_SECONDS:
                workers, self._looked = self._cluster.idle_workers(), time.monotonic()
                if workers != self._workers:
                    self._workers, self._shares = workers, {}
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

    def _spread(self, step: Step, blocks: Sequence[RowBlock], own: Arrays, others: Arrays, small: Any) -> list[Any]:
        cluster, arrays = self._cluster, own | others
        if id(blocks) not in self._shares:
            self._shares[id(blocks)] = self._deal(blocks)
        for name, array in arrays.items():
            if name not in self._sent or self._sent[name][0] is not array:
                self._sent[name] = array, cluster.share(array)
        shares, task = self._shares[id(blocks)], cluster.share(_Task(step, list(own), list(others), small))
        sent = [self._sent[name][1] for name in (*own, *others)]
        answers = cluster.gather([self._submit(each.worker, on_worker, task, each.blocks, *sent) for each in shares])
        for share, (changed, _) in zip(shares, answers, strict=True):
            for name, values in changed.items():
                own[name][share.rows] = values
        return [result for _, results in answers for result in results]

    def _deal(self, blocks: Sequence[RowBlock]) -> list[_Share]:
        """The blocks are of about equal cost, so each worker gets a run in proportion to its threads."""
        total = sum(self._workers.values())
        ends = [round(len(blocks) * threads / total) for threads in accumulate(self._workers.values(), initial=0)]
        runs = {worker: blocks[start:stop] for worker, (start, stop) in zip(self._workers, pairwise(ends), strict=True)}
        return [
            # As a task's result, they are on that worker alone. Dask would drop a mere copy between two passes.
            _Share(
                worker,
                slice(run[0].rows.start, run[-1].rows.stop),
                self._submit(worker, _keep, self._cluster.share(run)),
            )
            for worker, run in runs.items()
            if run
        ]

    def _submit(self, worker: str, function: Callable[..., Any], *arguments: Any) -> Any:
        placed = {"workers": [worker], "allow_other_workers": True, "priority": 1}
        return self._cluster.client.submit(function, *arguments, key=f"pass-{uuid4().hex}", **placed)


def _keep(blocks: Parcel[Sequence[RowBlock]]) -> Parcel[Sequence[RowBlock]]:
    return blocks


class _Task(NamedTuple):
    step: Step
    own: list[str]
    others: list[str]
    small: Any

    def __call__(self, kept: Parcel[Sequence[RowBlock]], *sent: Parcel[Any]) -> tuple[Arrays, list[Any]]:
        """Returns these blocks' rows of the `own` arrays, as changed, and each block's result."""
        blocks, arrays = kept.open(), dict(zip([*self.own, *self.others], (each.open() for each in sent), strict=True))
        first, others = blocks[0].rows.start, {name: arrays[name] for name in self.others}
        own = {name: arrays[name][first : blocks[-1].rows.stop].copy() for name in self.own}

        def run(block: RowBlock) -> Any:
            rows = slice(block.rows.start - first, block.rows.stop - first)
            return self.step(block, {name: values[rows] for name, values in own.items()}, others, self.small)

        with closing(Threads(thread_count())) as threads:
            return own, threads.map(run, blocks)
