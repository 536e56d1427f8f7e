"""The kernels of `similarity`: sum each item's pairs, and keep the strongest.

Nothing here branches on a value in a long loop. Counting and comparing vectorise; a heap does not.
"""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from tasteflow.tasks.fit.simd import load, reaching, store

from tasteflow.arrays import Floats, Ints
from tasteflow.jit import fixed, kernel

_STRETCH = 16
_STRETCH_LANES = fixed(_STRETCH)
_SPARSE = 6
"""An item with under n_items / this pairs lists the ones that it touched, rather than scan them all."""


@kernel
def nearest(
    first: int,
    last: int,
    user_starts: Ints,
    user_items: Ints,
    user_values: Floats,
    item_starts: Ints,
    raters: Ints,
    item_values: Floats,
    work: Ints,
    keep: int,
    shrinkage: np.float32,
    any_sign: bool,
    lanes: tuple[int, ...],
) -> tuple[Ints, Ints, Floats]:
    """For the items from `first` to `last`: how many neighbours each keeps, and those with their similarities."""
    n_items, width = len(work), len(lanes)
    sums, packed = np.zeros(n_items * width, np.float32), np.zeros(n_items * width, np.float32)
    everyone, touched = np.empty(n_items, np.uint32), np.empty(n_items, np.uint32)
    for other in range(n_items):
        everyone[other] = other
    marks = np.zeros(n_items // 64 + 1, np.uint64)
    found, spare = np.empty(n_items + _STRETCH, np.float32), np.empty(n_items + _STRETCH, np.float32)
    places = np.empty(n_items + _STRETCH, np.uint32)
    # A pair adds (own·other, 1, own², other²), of which `width` are kept: (linear + square·other)·other + constant.
    terms = np.zeros(12, np.float32)
    terms[7] = terms[9] = 1
    counts = np.zeros(last - first, np.int64)
    items, similarities = np.empty(len(counts) * keep + 1, np.uint32), np.empty(len(counts) * keep + 1, np.float32)
    floor, total = np.float32(-3e38 if any_sign else 1e-30), 0
    for item in range(first, last):
        sparse = work[item] * _SPARSE < n_items * min(width, 2) and not any_sign
        for at in range(item_starts[item], item_starts[item + 1]):
            user, own = raters[at], item_values[at]
            others = user_items[user_starts[user] : user_starts[user + 1]]
            values = user_values[user_starts[user] : user_starts[user + 1]]
            terms[0], terms[10] = own, own * own
            linear, square, constant = load(terms, 0, lanes), load(terms, 4, lanes), load(terms, 8, lanes)
            for j in range(len(others)):
                slot, value = np.int64(others[j]) * width, values[j]
                if width == 1:
                    sums[others[j]] += own * value
                else:
                    store(sums, slot, load(sums, slot, lanes) + ((linear + square * value) * value + constant))
            if sparse:
                for other in others:
                    marks[other >> np.uint32(6)] |= np.uint64(1) << np.uint64(other & np.uint32(63))
        for lane in range(width):
            sums[item * width + lane] = 0
        size, candidates, source = n_items, everyone, sums
        if sparse:
            size, candidates, source = 0, touched, packed
            for word in range(len(marks)):
                bits, marks[word] = marks[word], 0
                while bits:
                    other = word * 64 + int(np.int64(trailing_zeros(bits)))
                    bits &= bits - np.uint64(1)
                    pair = load(sums, other * width, lanes)
                    store(packed, size * width, pair)
                    store(sums, other * width, pair * 0)
                    touched[np.uint64(size)] = other
                    size += 1
        _finish_sums(source, found[:size], shrinkage, lanes)
        if any_sign:
            found[item] = -np.inf
        count = _select(found, size, keep, floor, places, spare)
        for j in range(count):
            items[total + j], similarities[total + j] = candidates[places[j]], spare[j]
        counts[item - first] = count
        total += count
    return counts, items[:total].copy(), similarities[:total].copy()


@kernel
def _finish_sums(sums: Floats, similarities: Floats, shrinkage: np.float32, lanes: tuple[int, ...]) -> None:
    """Leaves the sums at zero."""
    width = len(lanes)
    for j in range(len(similarities)):
        similarity = sums[j * width]
        if width > 1:
            divisor = sums[j * width + 1] + shrinkage
            if width > 2:
                divisor *= np.sqrt(sums[j * width + 2] * sums[j * width + 3])
            similarity = similarity * sums[j * width + 1] / (divisor if divisor > 0 else np.float32(np.inf))
        similarities[j] = similarity
    sums[: len(similarities) * width].fill(0)


@kernel
def _select(values: Floats, size: int, keep: int, floor: np.float32, places: Ints, kept: Floats) -> int:
    """Put the `keep` greatest of values[:size] that reach `floor` in `kept`, in their order; of equals, the first."""
    groups = 3 * keep // _STRETCH * _STRETCH + _STRETCH
    if size >= 2 * groups:
        # The greatest of each group is a different value, so their keep-th greatest is a safe floor, and a close one.
        greatest = kept[:groups]
        greatest.fill(floor)
        for start in range(0, size - groups + 1, groups):
            stretch = values[start : start + groups]
            for j in range(groups):
                greatest[j] = stretch[j] if stretch[j] > greatest[j] else greatest[j]
        floor = _cut(greatest, keep, floor, keep // 8)
    values[size : size + _STRETCH].fill(-np.inf)
    count = 0
    for start in range(0, size, _STRETCH):
        bits = reaching(load(values, start, _STRETCH_LANES), floor)
        while bits:
            place = np.uint64(start + np.int64(trailing_zeros(bits)))
            bits &= bits - 1
            places[np.uint64(count)], kept[np.uint64(count)] = place, values[place]
            count += 1
    if count <= keep:
        return count
    pool = kept[:count]
    cut = _cut(pool, keep, floor, 0)
    equals, count = keep - _count_reaching(pool, np.nextafter(cut, np.float32(np.inf))), 0
    for j in range(len(pool)):
        value, equal = pool[j], pool[j] == cut
        places[np.uint64(count)], kept[np.uint64(count)] = places[j], value
        count += (value > cut) | (equal & (equals > 0))
        equals -= equal
    return count


@kernel
def _cut(values: Floats, keep: int, low: np.float32, slack: int) -> np.float32:
    """By bisection, a floor that `keep` values reach, or up to `slack` more; or else the keep-th greatest value."""
    high, least = low, np.float32(np.inf)
    for value in values:
        high, least = value if value > high else high, value if value < least else least
    low, high = max(low, least), np.nextafter(high, np.float32(np.inf))
    while True:
        middle = np.float32(0.5) * (low + high)
        if not low < middle < high:
            return low
        count = _count_reaching(values, middle)
        if keep <= count <= keep + slack:
            return np.float32(middle)
        low, high = (middle, high) if count > keep else (low, middle)


@kernel
def _count_reaching(values: Floats, floor: np.float32) -> int:
    count = np.int32(0)
    for j in range(len(values)):
        count = np.int32(count + np.int32(values[j] >= floor))
    return int(count)
