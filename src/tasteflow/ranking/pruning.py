"""Pruning: an exact top-n that scores few of the items.

Items are sorted into buckets, the most promising first. A model gives each user an upper bound, or ceiling,
for each bucket, and a user skips the buckets in which no item can reach their list.
"""

from collections.abc import Iterator

import numpy as np

from tasteflow.kernels.arrays import Floats, Ints, even_blocks
from tasteflow.ranking.tiles import TILE_SCORES

ROUNDING = 1e-5
"""Added to a ceiling, for each unit of its size."""


def bucket_order(promise: Floats) -> Ints:
    """Roughly the greatest first. Any order gives the same lists, and 16-bit keys sort several times faster."""
    highest = promise.max()
    keys = (highest - promise) * (65_000 / (float(highest - promise.min()) + 1e-20))
    return np.argsort(keys.astype(np.uint16), kind="stable")


def visits(edges: Ints, ceilings: Floats, floors: Floats) -> Iterator[tuple[int, Ints]]:
    """Each bucket in turn, with the users who need it, a tile at a time.

    `ceilings` is buckets × users. The caller raises `floors` as it goes.
    """
    remaining = np.maximum.accumulate(ceilings[::-1])[::-1]
    for bucket, ceiling in enumerate(ceilings):
        rows = (ceiling >= floors).nonzero()[0]
        if not len(rows) and not (remaining[bucket] >= floors).any():
            return
        for block in even_blocks(len(rows), max(1, TILE_SCORES // int(edges[bucket + 1] - edges[bucket]))):
            yield bucket, rows[block]
