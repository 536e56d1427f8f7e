"""The kernels of pair generation: sum each item's pairs, a band of other items at a time, and keep the strongest.

Nothing here branches on a value in a long loop. Counting and comparing vectorise; a heap does not.
"""

import numba  # noqa: F401  (before its parts, or two threads that import it at once can break it)
import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from tasteflow.kernels.arrays import Floats, Ints
from tasteflow.kernels.jit import fixed, kernel
from tasteflow.kernels.simd import load, prefetch, reaching, store

STRETCH = 32
_STRETCH_LANES, _LINE = fixed(STRETCH), fixed(16)
_LOOK_AHEAD = 4
_CHUNK = 1024
"""Sums turned into similarities at a time: few enough to stay in the nearest cache."""
_SPARSE = 8
"""A band with this many sums for each pair is read by following the pairs again, rather than scanned."""


@kernel
def nearest(
    item_starts: Ints,
    raters: Ints,
    item_values: Floats,
    band_starts: Ints,
    columns: Ints,
    user_values: Floats,
    spread_starts: Ints,
    spread: Floats,
    edges: Ints,
    by_column: Ints,
    first: int,
    ceilings: Floats,
    visits: Ints,
    keep: int,
    shrinkage: np.float32,
    any_sign: bool,
    lanes: tuple[int, ...],
) -> tuple[Ints, Ints, Floats]:
    """For the items from `first`: how many neighbours each keeps, and those with their similarities.

    Each item has a row in `visits`, the bands in the order to try them, and one in `ceilings`, for those bands.
    """
    n_bands, width, most = len(edges) - 1, len(lanes), len(by_column) + STRETCH
    sums, packed = np.zeros(most * width, np.float32), np.empty(most * width, np.float32)
    touched, found = np.empty(most, np.uint32), np.empty(_CHUNK + STRETCH, np.float32)
    # A pair adds the first `width` of (own·other, 1, own², other²). Each row of this picks out one of those.
    picks = np.zeros(4 * STRETCH, np.float32)
    for lane in range(STRETCH):
        picks[lane % width * STRETCH + lane] = 1
    counts = np.zeros(len(visits), np.int64)
    room = (len(counts) + 1) * keep + _CHUNK + 1
    items, similarities = np.empty(room, np.uint32), np.empty(room, np.float32)
    total = 0
    for row in range(len(counts)):
        item, floor = first + row, np.float32(-3e38 if any_sign else 1e-30)
        end = settled = total
        for visit in range(n_bands):
            if ceilings[row, visit] < floor:
                break
            band, pairs = visits[row, visit], 0
            for at in range(item_starts[item], item_starts[item + 1]):
                coming = np.int64(raters[np.uint64(min(at + 2 * _LOOK_AHEAD, len(raters) - 1))]) * n_bands + band
                prefetch(band_starts, coming, lanes)
                prefetch(spread_starts, coming, lanes)
                coming = np.int64(raters[np.uint64(min(at + _LOOK_AHEAD, len(raters) - 1))]) * n_bands + band
                prefetch(columns, band_starts[np.uint64(coming)], _STRETCH_LANES)
                prefetch(user_values, band_starts[np.uint64(coming)], _STRETCH_LANES)

                own, cell = item_values[at], np.uint64(raters[at] * n_bands + band)
                low, high = np.uint64(band_starts[cell]), np.uint64(band_starts[cell + np.uint64(1)])
                pairs += int(np.int64(high - low))
                if spread_starts[cell] < spread_starts[cell + np.uint64(1)]:
                    terms = load(picks, 0, _LINE) * own + load(picks, 2 * STRETCH, _LINE) * (own * own)
                    terms = terms + load(picks, STRETCH, _LINE) + load(picks, 3 * STRETCH, _LINE)
                    offset = edges[band] * width - spread_starts[cell]
                    for j in range(spread_starts[cell], spread_starts[cell + np.uint64(1)], len(_LINE)):
                        store(sums, offset + j, load(sums, offset + j, _LINE) + terms * load(spread, j, _LINE))
                    continue
                linear, square = load(picks, 0, lanes) * own, load(picks, 3 * STRETCH, lanes)
                constant = load(picks, STRETCH, lanes) + load(picks, 2 * STRETCH, lanes) * (own * own)
                for j in range(low, high):
                    slot, value = np.int64(columns[j]) * width, user_values[j]
                    if width == 1:
                        sums[columns[j]] += own * value
                    else:
                        store(sums, slot, load(sums, slot, lanes) + ((linear + square * value) * value + constant))
            source, others, start, stop = sums, by_column, edges[band], edges[band + 1]
            if pairs * _SPARSE < (stop - start) * width and not any_sign:
                source, others, start, stop = packed, touched, 0, 0
                for at in range(item_starts[item], item_starts[item + 1]):
                    cell = np.uint64(raters[at] * n_bands + band)
                    for j in range(np.uint64(band_starts[cell]), np.uint64(band_starts[cell + np.uint64(1)])):
                        # Met again, a column gives zeros, which are not kept.
                        slot = np.int64(columns[j]) * width
                        store(packed, stop * width, load(sums, slot, lanes))
                        store(sums, slot, load(picks, 0, lanes) * 0)
                        touched[np.uint64(stop)] = by_column[columns[j]]
                        stop += 1
            for chunk in range(start, stop, _CHUNK):
                size = min(_CHUNK, stop - chunk)
                _finish_sums(source[chunk * width :], found, size, shrinkage, lanes)
                for stretch in range(0, size, STRETCH):
                    bits = reaching(load(found, stretch, _STRETCH_LANES), floor)
                    while bits:
                        place = stretch + np.int64(trailing_zeros(bits))
                        bits &= bits - 1
                        other = others[np.uint64(chunk + place)]
                        items[np.uint64(end)], similarities[np.uint64(end)] = other, found[np.uint64(place)]
                        end += other != item
                if end - total >= (2 * keep if chunk + size < stop else keep) and end > settled:
                    floor = keep_greatest(items[total:end], similarities[total:end], keep, floor)
                    end = settled = total + keep
        counts[row], total = end - total, end
    return counts, items[:total].copy(), similarities[:total].copy()


@kernel
def _finish_sums(sums: Floats, similarities: Floats, size: int, shrinkage: np.float32, lanes: tuple[int, ...]) -> None:
    """Leaves the sums at zero, and a stretch after the similarities that reaches no floor."""
    width = len(lanes)
    for j in range(size):
        similarity = sums[j * width]
        if width > 1:
            divisor = sums[j * width + 1] + shrinkage
            if width > 2:
                divisor *= np.sqrt(sums[j * width + 2] * sums[j * width + 3])
            similarity = similarity * sums[j * width + 1] / (divisor if divisor > 0 else np.float32(np.inf))
        similarities[j] = similarity
    for j in range(size * width):
        sums[j] = 0
    store(similarities, size, load(similarities, size, _STRETCH_LANES) * 0 + np.nan)


@kernel
def keep_greatest(items: Ints, values: Floats, keep: int, floor: np.float32) -> np.float32:
    """Move the `keep` greatest to the front; of equals, the first. Returns what it now takes to join them."""
    low, high = np.float32(np.inf), floor
    for value in values:
        low, high = value if value < low else low, value if value > high else high
    high, above = np.nextafter(high, np.float32(np.inf)), 0
    # By bisection: at least `keep` values reach `low`, and only `above` of them reach `high`.
    while above < keep:
        middle = np.float32(0.5) * (low + high)
        if not low < middle < high:
            break
        count = np.int32(0)
        for j in range(len(values)):
            count = np.int32(count + np.int32(values[j] >= middle))
        if count > keep:
            low = middle
        else:
            high, above = middle, int(count)
    equals, kept = keep - above, 0
    for j in range(len(values)):
        value, equal = values[j], values[j] == low
        items[np.uint64(kept)], values[np.uint64(kept)] = items[j], value
        kept += (value >= high) | (equal & (equals > 0))
        equals -= equal
    return np.float32(high)
