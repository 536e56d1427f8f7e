"""Names for the array types in use, and helpers for rows of uneven length (CSR) and for tables held as columns."""

import math
from itertools import pairwise
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from numpy.typing import DTypeLike, NDArray

if TYPE_CHECKING:
    import pyarrow as pa

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]
Arrays = dict[str, NDArray[Any]]


def frozen[Values: NDArray[Any]](array: Values) -> Values:
    """A read-only view. Kernels then compile once for arrays in memory and arrays mapped from disk."""
    if not array.flags.writeable:
        return array
    view = array.view()
    view.setflags(write=False)
    return view


def starts_of(lengths: Ints) -> Ints:
    """Where each row starts, and where the last one ends."""
    starts = np.zeros(len(lengths) + 1, np.int64)
    lengths.cumsum(out=starts[1:])
    return starts


def entry_rows(starts: Ints) -> Ints:
    """The row of each entry."""
    return np.arange(len(starts) - 1, dtype=np.uint32).repeat(starts[1:] - starts[:-1])


def take_rows(firsts: Ints, lasts: Ints) -> tuple[Ints, Ints]:
    """Where the rows with these bounds start once they are put end to end, and where their entries come from."""
    lengths = lasts - firsts
    starts = starts_of(lengths)
    return starts, np.arange(starts[-1]) + (firsts - starts[:-1]).repeat(lengths)


def keep_entries(starts: Ints, keep: Mask) -> tuple[Ints, Ints]:
    """Where the rows start once they hold only the marked entries, and where those come from."""
    picked = np.flatnonzero(keep)
    return picked.searchsorted(starts), picked


def reduce_rows[Values: NDArray[Any]](operation: np.ufunc, values: Values, starts: Ints) -> Values:
    """Each row's sum or maximum, say; 0 for an empty row."""
    filled = starts[1:] > starts[:-1]
    results = np.zeros(len(filled), values.dtype)
    results[filled] = operation.reduceat(values, starts[:-1][filled])
    return cast(Values, results)


def growing_edges(size: int, first: int, growth: int, largest: int | None = None) -> Ints:
    """The bounds of rows over `size` entries: 0, `first`, and then each `growth` times the last.

    No row is longer than `largest`, except that the last takes in a short remainder.
    """
    edges = [0, first]
    while edges[-1] < size:
        edges.append(min(edges[-1] * growth, edges[-1] + (largest or size)))
    if len(edges) > 2 and size - edges[-2] < (edges[-2] - edges[-3]) // 2:
        edges.pop()
    return np.array([*edges[:-1], size])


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


def aligned_zeros(*shape: int, dtype: DTypeLike = np.float32) -> NDArray[Any]:
    """Starting on a cache line. NumPy's own start mid-line, which splits every other vector load."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + 64, np.uint8)
    start = -memory.ctypes.data % 64
    return memory[start : start + size].view(dtype).reshape(shape)


def aligned(array: NDArray[Any], copy: bool = False) -> NDArray[Any]:
    if copy or array.ctypes.data % 64:
        np.copyto(moved := aligned_zeros(*array.shape, dtype=array.dtype), array)
        return moved
    return array


def coarsened(values: Floats) -> Floats:
    """Rounded to 11 significant bits, so within 0.05%. In an estimate the other bits are noise, which does not pack."""
    rounded = values.astype(np.float32)
    bits = rounded.view(np.uint32)
    bits += np.uint32(1 << 12)
    bits &= ~np.uint32((1 << 13) - 1)
    return rounded


def rows_of(columns: Arrays) -> list[dict[str, Any]]:
    """With None for NaN, as JSON needs."""
    cells = [[None if cell != cell else cell for cell in values.tolist()] for values in columns.values()]
    return [dict(zip(columns, row, strict=True)) for row in zip(*cells, strict=True)]


def as_table(columns: Arrays) -> "pa.Table":
    import pyarrow as pa

    return pa.table(
        {
            name: pa.array(values, pa.string() if values.dtype == object else None, from_pandas=True)
            for name, values in columns.items()
        }
    )
