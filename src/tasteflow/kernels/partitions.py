"""Work over all the ratings goes a partition at a time, and what it makes is paged. So it needs little memory.

The partitions depend on the data alone, so results do not depend on the workers or on their memory.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tasteflow.kernels.arrays import Arrays, Ints, balanced_blocks, even_blocks
from tasteflow.kernels.paging import Spool

RATINGS_PER_PARTITION = 2_000_000


def row_partitions(starts: Ints) -> list[slice]:
    """Of rows of uneven length, such as users' histories. There is always at least one."""
    if starts[-1] <= RATINGS_PER_PARTITION:
        return [slice(0, len(starts) - 1)]
    return balanced_blocks(np.diff(starts), math.ceil(starts[-1] / RATINGS_PER_PARTITION))


def even_partitions(size: int, width: int = 1) -> list[slice]:
    """Of rows with `width` values each. There is always at least one."""
    return even_blocks(size, math.ceil(RATINGS_PER_PARTITION / max(width, 1))) or [slice(0, 0)]


def by_partition(function: Callable[..., NDArray[Any]], *arrays: NDArray[Any]) -> NDArray[Any]:
    """`function(*arrays)`, for one that treats each row by itself. It may drop rows."""
    partitions = even_partitions(len(arrays[0]), math.prod(arrays[0].shape[1:]))
    return concatenated(function(*(array[rows] for array in arrays)) for rows in partitions)


def concatenated(blocks: Iterable[NDArray[Any]]) -> NDArray[Any]:
    return joined({"": block} for block in blocks)[""]


def joined(blocks: Iterable[Arrays]) -> Arrays:
    """One table from blocks of its rows."""
    spools = defaultdict[str, Spool](Spool)
    for block in blocks:
        for name, values in block.items():
            spools[name].add(values)
    return {name: spool.finish() for name, spool in spools.items()}


def count_each(ids: Ints, size: int) -> Ints:
    """How often each number below `size` occurs."""
    return sum((np.bincount(ids[rows], minlength=size) for rows in even_partitions(len(ids))), np.zeros(size, np.int64))
