"""Keeping a Dask worker within its memory limit, whatever the number of ratings.

Dask counts the pages of mapped files against the limit, though the system could take them back, and would pause and
then kill a worker that had merely read a large store. So large arrays are paged, and their pages released in time.
"""

import time
from threading import Lock, Thread
from typing import Any

import psutil
from dask.utils import parse_bytes

from tasteflow.kernels import paging

_PAGED_SHARE = 1 / 64
"""An array is paged if it would take this much of the limit."""
_HIGH_SHARE = 0.6
"""Dask starts to spill at 0.7."""
_LEAST_GAIN = 0.1
"""Pages are not released again until they have grown by this share, or a full worker would do nothing else."""
_SQL_SHARE = 0.25
_LOOK_SECONDS = 0.02

_started = Lock()


def stay_within_limit(worker: Any) -> None:
    if (limit := worker.memory_manager.memory_limit) and _started.acquire(blocking=False):
        paging.settings.folder, paging.settings.least_bytes = worker.local_directory, _PAGED_SHARE * limit
        Thread(target=_release_when_high, args=(limit,), name="tasteflow-paging", daemon=True).start()


def sql_memory_on(worker: Any, wanted: str | None) -> str | None:
    most = _SQL_SHARE * (worker.memory_manager.memory_limit or 0)
    return wanted if not most or (wanted and parse_bytes(wanted) <= most) else f"{most / 1e6:.0f}MB"


def _release_when_high(limit: int) -> None:
    process, lowest = psutil.Process(), 0
    while True:
        lowest = min(lowest, resident := process.memory_info().rss)
        if resident > max(_HIGH_SHARE * limit, lowest + _LEAST_GAIN * limit):
            paging.release()
            # Pages may be coming back already. Linux says how many of those there are.
            lowest = (after := process.memory_info()).rss - getattr(after, "shared", 0)
        time.sleep(_LOOK_SECONDS)
