"""What each item is, as a sparse vector made from its attributes, and how alike that makes items."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tasteflow.data.histories import Pairs
from tasteflow.kernels.arrays import Arrays, Floats, Ints, Mask, entry_rows, frozen, starts_of, take_rows
from tasteflow.kernels.graph import Graph
from tasteflow.kernels.jit import kernel
from tasteflow.text import as_number

_BANDS = 8
"""A number is placed among this many quantiles of its attribute, so that near values are alike."""
_ATTRIBUTE, _PROSE, _EXACT_NUMBER = 2.5, 1.0, 0.7
"""The most length that each may add. Words and codes are so rare that one shared by chance would decide."""
_MOST_TERMS = 100
_PROSE_WORDS = 6
"""An attribute whose values have this many words on average is read word by word, as a name is."""
_LEAST_SHARE = 0.1
"""Of a profile's length. A feature with less leads to no candidates."""


@dataclass(frozen=True)
class ItemFeatures:
    """TF-IDF vectors of length 1, or empty for an item that shares nothing with another."""

    by_item: Graph
    n_features: int

    @classmethod
    def of(cls, attributes: Mapping[str, Sequence[str | None]], n_items: int) -> ItemFeatures:
        """From each attribute's value for every item. The items' names are the attribute "name"."""
        links: list[tuple[Ints, Ints, Floats]] = [(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))]
        n_features = 0
        for name, cells in sorted(attributes.items()):
            for items, terms, weights, most in _terms(name, cells):
                holders = np.bincount(terms, weights > 0)
                shared = (holders > 1) & (holders < n_items)
                kept = shared[terms] & (weights > 0)
                items, terms, weights = items[kept], terms[kept], weights[kept] * np.log(n_items / holders[terms[kept]])
                weights /= np.maximum(np.sqrt(np.bincount(items, weights**2))[items] / most, 1)
                links.append((items, n_features + shared.cumsum()[terms] - 1, weights))
                n_features += int(shared.sum())
        items, features, weights = (np.concatenate(column) for column in zip(*links, strict=True))
        weights /= np.sqrt(np.bincount(items, weights**2))[items]
        order, starts = np.argsort(items, kind="stable"), starts_of(np.bincount(items, minlength=n_items))
        by_item = Graph(starts, features[order].astype(np.uint32), weights[order].astype(np.float32))
        return cls(by_item.frozen(), n_features)

    @classmethod
    def stored(cls, arrays: Mapping[str, NDArray[Any]]) -> ItemFeatures | None:
        """None if no two items have anything in common."""
        if not len(arrays.get("features_items", ())):
            return None
        return cls(Graph.stored(arrays, "features"), int(arrays["n_features"][0]))

    def arrays(self) -> Arrays:
        return self.by_item.arrays("features") | {"n_features": np.array([self.n_features])}

    @property
    def described(self) -> Mask:
        return np.diff(self.by_item.starts) > 0

    def only(self, items: Mask) -> ItemFeatures:
        return ItemFeatures(self.by_item.where(items[entry_rows(self.by_item.starts)]).frozen(), self.n_features)

    def index(self, priorities: Floats, most: int) -> Graph:
        """From each feature to at most `most` of its items: those with the greatest weight × priority."""
        items, features = entry_rows(self.by_item.starts), self.by_item.items
        weights = (self.by_item.similarities * priorities[items]).astype(np.float32)
        order = np.argsort(-weights, kind="stable")
        whole = Graph.of_links(features[order], items[order], weights[order], self.n_features)
        starts, picked = take_rows(whole.starts[:-1], np.minimum(whole.starts[1:], whole.starts[:-1] + most))
        return Graph(starts, whole.items[picked], whole.similarities[picked]).frozen()

    def profiles(self, sources: Pairs, inputs: Floats) -> Graph:
        """For each row, the main features of Σ input · item."""
        return Graph(*_profiles(*self.by_item, self.n_features, sources.starts, sources.items, frozen(inputs)))

    def likeness(self, sources: Pairs, inputs: Floats, targets: Ints) -> Floats:
        """The cosine of each row's Σ input · item with its row of `targets`. One row of those may serve all."""
        inputs, targets = frozen(np.ascontiguousarray(inputs)), frozen(np.ascontiguousarray(targets))
        return _likeness(*self.by_item, self.n_features, sources.starts, sources.items, inputs, targets)


def _terms(name: str, cells: Sequence[str | None]) -> Iterator[tuple[Ints, Ints, Floats, float]]:
    """Items, the numbers of their terms, those terms' weights, and the most length that they may add to an item."""
    values = sorted({cell for cell in cells if cell})
    place_of = {value: place for place, value in enumerate(values)}
    items = np.array([item for item, cell in enumerate(cells) if cell], np.int64)
    places = np.array([place_of[cell] for cell in cells if cell], np.int64)
    if not values:
        return
    numbers = np.array([as_number(value) for value in values])[places]
    measured = np.isfinite(numbers)
    is_measure = measured.mean() > 0.9 and len(values) > 2 and not re.search(r"(^name|id|key|code)$", name)
    if is_measure:
        ordered = np.sort(numbers[measured])
        ranks = sum(ordered.searchsorted(numbers[measured], side) for side in ("left", "right"))
        above, band = np.modf(_BANDS * ranks / (2 * len(ordered)))
        bands = np.append(band, band + 1).astype(np.int64)
        yield np.tile(items[measured], 2), bands, np.append(1 - above, above), _ATTRIBUTE

    is_prose = name == "name" or sum(value.count(" ") - value.count("|") for value in values) > _PROSE_WORDS * len(
        values
    )
    pattern, numbering = re.compile(r"[^\W_]+" if is_prose else r"[^|\s](?:[^|]*[^|\s])?"), dict[str, int]()
    parts = [
        [numbering.setdefault(part, len(numbering)) for part in dict.fromkeys(pattern.findall(value.casefold()))]
        for value in values
    ]
    bounds = starts_of(np.fromiter(map(len, parts), np.int64))
    starts, picked = take_rows(bounds[places], np.minimum(bounds[places + 1], bounds[places] + _MOST_TERMS))
    terms = np.fromiter(chain.from_iterable(parts), np.int64)[picked]
    most = _PROSE if is_prose else _EXACT_NUMBER if is_measure else _ATTRIBUTE
    yield items[entry_rows(starts)], terms, np.ones(len(terms)), most


@kernel
def _add_up(starts: Ints, features: Ints, weights: Floats, items: Ints, inputs: Floats, profile: Floats) -> np.float32:
    """Adds Σ input · item to an empty `profile`, and returns its length."""
    squares = np.float32(1e-12)
    for at in range(len(items)):
        for link in range(np.uint64(starts[items[at]]), np.uint64(starts[items[at] + 1])):
            added = inputs[at] * weights[link]
            squares += added * (np.float32(2) * profile[features[link]] + added)
            profile[features[link]] += added
    return np.float32(np.sqrt(max(squares, np.float32(1e-12))))


@kernel
def _likeness(
    starts: Ints, features: Ints, weights: Floats, size: int, rows: Ints, items: Ints, inputs: Floats, targets: Ints
) -> Floats:
    cosines, profile = np.empty((len(rows) - 1, targets.shape[1]), np.float32), np.zeros(size, np.float32)
    for row in range(len(cosines)):
        own, line = items[rows[row] : rows[row + 1]], targets[row if len(targets) > 1 else 0]
        scale = np.float32(1) / _add_up(starts, features, weights, own, inputs[rows[row] :], profile)
        for place in range(len(line)):
            total = np.float32(0)
            for link in range(np.uint64(starts[line[place]]), np.uint64(starts[line[place] + 1])):
                total += profile[features[link]] * weights[link]
            cosines[row, place] = total * scale
        for item in own:
            for link in range(np.uint64(starts[item]), np.uint64(starts[item + 1])):
                profile[features[link]] = 0
    return cosines


@kernel
def _profiles(
    starts: Ints, features: Ints, weights: Floats, size: int, rows: Ints, items: Ints, inputs: Floats
) -> tuple[Ints, Ints, Floats]:
    room, count = len(rows) * (int(_LEAST_SHARE**-2) + 1), 0
    kept, values = np.empty(room, np.uint32), np.empty(room, np.float32)
    bounds, profile = np.zeros(len(rows), np.int64), np.zeros(size, np.float32)
    for row in range(len(rows) - 1):
        own, end = items[rows[row] : rows[row + 1]], count + int(_LEAST_SHARE**-2)
        least = np.float32(_LEAST_SHARE) * _add_up(starts, features, weights, own, inputs[rows[row] :], profile)
        for item in own:
            for link in range(np.uint64(starts[item]), np.uint64(starts[item + 1])):
                kept[count], values[count] = features[link], profile[features[link]]
                count += (values[count] >= least) & (count < end)
                profile[features[link]] = 0
        bounds[row + 1] = count
    return bounds, kept[:count], values[:count]
