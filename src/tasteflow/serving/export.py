"""Every user's list, a block of users at a time."""

import os
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from tasteflow import progress
from tasteflow.arrays import even_blocks
from tasteflow.serving.lists import make_lists, require_length
from tasteflow.serving.tables import as_table
from tasteflow.serving.version import Choice, Version

if TYPE_CHECKING:
    import pyarrow as pa

_ROWS_PER_BLOCK = 25_000


@dataclass(frozen=True)
class Export:
    version: Version
    choice: Choice
    n: int

    def blocks(self) -> list[slice]:
        require_length(self.n)
        return even_blocks(
            len(self.version.users), max(1, _ROWS_PER_BLOCK // min(self.n, len(self.version.items)))
        )

    def table(self, block: slice) -> "pa.Table":
        return as_table(make_lists(self.version, self.choice, np.arange(block.start, block.stop), self.n))

    def tables(self, workers: int | None = None) -> Iterator["pa.Table"]:
        """In order, on threads, with only a few blocks in memory at once."""
        from threadpoolctl import threadpool_limits

        blocks, workers = self.blocks(), workers or os.cpu_count() or 1
        self.table(slice(0, 0))  # prepares the model once, rather than in each thread
        with threadpool_limits(1), ThreadPoolExecutor(workers) as pool:
            running: deque[Future[pa.Table]] = deque()
            for done in range(-workers, len(blocks)):
                if done + workers < len(blocks):
                    running.append(pool.submit(self.table, blocks[done + workers]))
                if done >= 0:
                    progress.advance(done + 1, len(blocks))
                    yield running.popleft().result()
