"""Large arrays in files, which the system pages in as they are read and can take back at any time.

A worker turns this on, so that its memory need not grow with the ratings. Anywhere else these are ordinary arrays.
"""

import math
import mmap
from dataclasses import dataclass
from tempfile import TemporaryFile
from threading import Lock
from typing import IO, Any
from weakref import WeakSet

import numpy as np
from numpy.typing import DTypeLike, NDArray

from tasteflow.kernels.arrays import aligned_zeros

_BYTES_AT_ONCE = 1 << 22


@dataclass
class Paging:
    folder: str | None = None
    """Its files there have no names, so they go when their arrays do, even if the process is killed."""
    least_bytes: float = math.inf
    """A smaller array stays in memory."""


settings = Paging()
_maps: WeakSet[mmap.mmap] = WeakSet()
_lock = Lock()


def map_file(file: IO[bytes], access: int = mmap.ACCESS_READ) -> mmap.mmap:
    mapped = mmap.mmap(file.fileno(), 0, access=access)
    with _lock:
        _maps.add(mapped)
    return mapped


def release() -> None:
    """Take every mapped file's pages out of this process. Nothing is lost: they come back when they are touched."""
    with _lock:
        maps = list(_maps)
    for mapped in maps:
        mapped.madvise(mmap.MADV_DONTNEED)


class Spool:
    """An array that is built by adding blocks of rows."""

    def __init__(self) -> None:
        self._blocks: list[NDArray[Any]] = []
        self._file: IO[bytes] | None = None
        self._bytes = 0

    def add(self, block: NDArray[Any]) -> None:
        self._blocks.append(block)
        self._bytes, self._row_shape = self._bytes + block.nbytes, block.shape[1:]
        if self._bytes >= settings.least_bytes and not block.dtype.hasobject:
            if self._file is None:
                self._file = TemporaryFile(dir=settings.folder)  # noqa: SIM115
                self._dtype = np.result_type(*(each.dtype for each in self._blocks))
            while self._blocks:
                rows = self._blocks.pop(0).astype(self._dtype, "C", "safe", copy=False)
                self._file.write(rows.reshape(-1).view(np.uint8).data)

    def finish(self) -> NDArray[Any]:
        """A lone block is not copied."""
        blocks, self._blocks = self._blocks, []
        if self._file is None:
            return np.concatenate(blocks) if len(blocks) > 1 else blocks[0]
        with self._file as file:
            file.flush()
            return np.frombuffer(map_file(file, mmap.ACCESS_WRITE), self._dtype).reshape(-1, *self._row_shape)


def zeros(size: int, dtype: DTypeLike) -> NDArray[Any]:
    """Starting on a cache line."""
    if (n_bytes := size * np.dtype(dtype).itemsize) < settings.least_bytes:
        return aligned_zeros(size, dtype=dtype)
    # They are really written, so that a full disk raises an error here, and does not kill the process later.
    spool, block = Spool(), np.zeros(_BYTES_AT_ONCE, np.uint8)
    for start in range(0, n_bytes, len(block)):
        spool.add(block[: n_bytes - start])
    return spool.finish().view(dtype)
