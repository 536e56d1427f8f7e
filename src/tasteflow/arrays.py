"""Names for the array types in use, and helpers for rows of uneven length (CSR)."""

import math
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]
Arrays = dict[str, NDArray[Any]]

_Array = TypeVar("_Array", bound=NDArray[Any])


def frozen(array: _Array) -> _Array:
    """A read-only view. Kernels then compile once for arrays in memory and arrays mapped from disk."""
    view = array.view()
    view.flags.writeable = False
    return view


def starts_of(lengths: Ints) -> Ints:
    """Where each row starts, and where the last one ends."""
    starts = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=starts[1:])
    return starts


def even_blocks(size: int, block: int) -> list[slice]:
    return [slice(start, min(start + block, size)) for start in range(0, size, block)]


def balanced_blocks(costs: Ints | Floats, count: int) -> list[slice]:
    """At most `count` consecutive blocks of about equal total cost."""
    total = np.cumsum(costs, dtype=np.float64)
    cuts = np.searchsorted(total, np.linspace(0, costs.sum(), count + 1)[1:-1], side="right")
    return [slice(start, stop) for start, stop in pairwise(sorted({0, *cuts.tolist(), len(costs)}))]


def find_sorted(ascending: Ints, wanted: Ints) -> tuple[Ints, Mask]:
    """Each wanted value's place, and whether it is there at all."""
    places = np.searchsorted(ascending, wanted)
    found = places < len(ascending)
    found[found] = ascending[places[found]] == wanted[found]
    return places, found


def aligned_zeros(*shape: int) -> Floats:
    """float32, starting on a cache line. NumPy's own start mid-line, which splits every other vector load."""
    size = math.prod(shape)
    memory = np.zeros(size + 16, np.float32)
    start = -memory.ctypes.data % 64 // 4
    return memory[start : start + size].reshape(shape)
