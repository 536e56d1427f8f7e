"""Users' ratings as the models see them: dense IDs, the 1 to 5 scale, a row for each user."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tasteflow.kernels.arrays import (
    Arrays,
    Floats,
    Ints,
    Mask,
    entry_rows,
    frozen,
    keep_entries,
    reduce_rows,
    starts_of,
    take_rows,
)
from tasteflow.kernels.partitions import by_partition, count_each, joined, row_partitions

NEW_USER = -1


class Partition(NamedTuple):
    """Consecutive users, few enough to work on in memory."""

    users: Histories
    rows: slice
    entries: slice
    """Their places in any array that has a value for each rating."""

    @property
    def raters(self) -> Ints:
        """The row of each rating, among all the users."""
        return self.users.rows + np.uint32(self.rows.start)


@dataclass(frozen=True)
class Histories:
    """Row r holds `items[starts[r]:starts[r + 1]]`, ascending, and their `ratings`."""

    starts: Ints
    items: Ints
    ratings: Floats
    """The overall rating, then each aspect."""
    users: Ints
    """Each row's dense ID if a model was fitted on exactly this history, or else NEW_USER."""
    times: Floats | None = None
    """Of each rating, in seconds since 1970: NaN if unknown, and infinity for one that is passed with a query."""
    events: Floats | None = None
    """For an entry that is an event, such as a purchase, its count; 0 for a rating. None if all are ratings.
    An event stands in `ratings` as the least rating that is liked."""
    last_times: Floats | None = None
    """Where someone may come back to an item, `times` has their first time and this their last."""
    occasions: Floats | None = None
    """And this, how many times they came."""

    def __post_init__(self) -> None:
        for name, dtype in _DTYPES.items():
            if (values := getattr(self, name)) is not None:
                object.__setattr__(self, name, frozen(np.ascontiguousarray(values, dtype)))

    def __reduce__(self) -> tuple[Any, ...]:
        return Histories, (
            self.starts,
            self.items,
            self.ratings,
            self.users,
            *(getattr(self, name) for name in _OPTIONAL),
        )

    @classmethod
    def stored(cls, arrays: Mapping[str, NDArray[Any]]) -> Histories:
        starts = arrays["starts"]
        return cls(starts, arrays["items"], arrays["ratings"], np.arange(len(starts) - 1), *map(arrays.get, _OPTIONAL))

    @classmethod
    def from_keys(cls, keys: Ints, ratings: Floats | None, n_users: int) -> Histories:
        """From ascending `pair_keys`. With no ratings, it only says which items each user has."""
        columns = np.empty((len(keys), 0)) if ratings is None else ratings
        return cls.from_sorted(keys >> 32, keys & 0xFFFFFFFF, columns, n_users)

    @classmethod
    def from_sorted(cls, users: Ints, items: Ints, ratings: Floats, n_users: int) -> Histories:
        """From one entry per rating, sorted by user and then by item."""
        return cls(starts_of(count_each(users, n_users)), items, ratings, np.arange(n_users))

    @classmethod
    def of_visitor(cls, n_columns: int) -> Histories:
        return cls(np.zeros(2, np.int64), np.empty(0, np.uint32), np.empty((0, n_columns)), np.array([NEW_USER]))

    @classmethod
    def joined(cls, parts: Iterable[Histories]) -> Histories:
        """Their rows, one after the other."""
        arrays = joined(part.arrays() | {"starts": part.lengths, "users": part.users} for part in parts)
        arrays["starts"] = starts_of(arrays["starts"])
        return cls(**arrays)

    def arrays(self) -> Arrays:
        present = {name: values for name in _OPTIONAL if (values := getattr(self, name)) is not None}
        return {"starts": self.starts, "items": self.items, "ratings": self.ratings, **present}

    def __len__(self) -> int:
        return len(self.users)

    @property
    def lengths(self) -> Ints:
        return self.starts[1:] - self.starts[:-1]

    @property
    def rows(self) -> Ints:
        """The row of each rating."""
        return entry_rows(self.starts)

    @property
    def known_times(self) -> Floats:
        return by_partition(lambda items: np.full(len(items), np.nan), self.items) if self.times is None else self.times

    @property
    def is_event(self) -> Mask:
        return np.zeros(len(self.items), np.bool_) if self.events is None else self.events > 0

    @property
    def pairs(self) -> Pairs:
        return Pairs(self.starts, self.items)

    def item_counts(self, n_items: int) -> Ints:
        return count_each(self.items, n_items)

    def partition(self, rows: slice) -> Partition:
        return Partition(self.block(rows), rows, slice(self.starts[rows.start], self.starts[rows.stop]))

    def partitions(self) -> Iterator[Partition]:
        return map(self.partition, row_partitions(self.starts))

    def sums_by_item(self, n_items: int, terms: Callable[[Partition], Arrays]) -> Arrays:
        """`terms` gives some named values for each of a partition's ratings."""
        sums: Arrays = {}
        for part in self.partitions():
            items = part.users.items.astype(np.intp)
            for name, values in terms(part).items():
                sums[name] = sums.get(name, 0.0) + np.bincount(items, values, n_items)
        return sums

    def changed(self, change: Callable[[Partition], Histories]) -> Histories:
        parts = list(self.partitions())
        return Histories.joined(map(change, parts)) if len(parts) > 1 else change(parts[0])

    def block(self, rows: slice) -> Histories:
        """Consecutive rows, without copying their ratings."""
        if rows.start == 0 and rows.stop == len(self):
            return self
        starts = self.starts[rows.start : rows.stop + 1]
        return self._picked(starts - starts[0], slice(starts[0], starts[-1]), self.users[rows])

    def take(self, rows: Ints) -> Histories:
        """The given rows. One that is out of range, such as NEW_USER, gives an empty history."""
        if len(rows) == 1 and 0 <= (row := int(rows[0])) < len(self):
            return self.block(slice(row, row + 1))  # the usual query, at a third of the cost
        known = (rows >= 0) & (rows < len(self))
        starts, picked = take_rows(self.starts[rows * known], self.starts[(rows + 1) * known])
        users = np.where(known, self.users[rows * known], NEW_USER)
        return self._picked(starts, picked, users)

    def where(self, keep: Mask) -> Histories:
        """The same users, with only the marked ratings."""
        return self.changed(lambda part: part.users._where(keep[part.entries]))

    def _where(self, keep: Mask) -> Histories:
        return self._picked(*keep_entries(self.starts, keep), self.users)

    def without_events(self) -> Histories:
        return self if self.events is None else replace(self.where(self.events == 0), events=None)

    def merged(self) -> Histories:
        """From a log, in which an item may repeat, after any rating of it. A rating stands; events' counts add up."""
        return self if self.events is None else self.changed(lambda part: part.users._merged())

    def _merged(self) -> Histories:
        assert self.events is not None
        firsts = np.diff(self.pairs.keys, prepend=-1) > 0
        once, bounds = self._where(firsts), np.append(np.flatnonzero(firsts), len(firsts))
        counts = reduce_rows(np.add, self.events, bounds)
        once = replace(once, events=counts * once.is_event, occasions=np.diff(bounds).astype(np.float32))
        if self.times is None:
            return once
        first, last = (reduce_rows(extreme, self.times, bounds) for extreme in (np.fmin, np.fmax))
        return replace(once, times=first, last_times=last)

    def _picked(self, starts: Ints, picked: Ints | slice, users: Ints) -> Histories:
        ratings = self.ratings[picked] if isinstance(picked, slice) else self.ratings.take(picked, axis=0)
        optional = [None if (values := getattr(self, name)) is None else values[picked] for name in _OPTIONAL]
        return Histories(starts, self.items[picked], ratings, users, *optional)


_OPTIONAL = ("times", "events", "last_times", "occasions")
_DTYPES = {"starts": np.int64, "items": np.uint32, "ratings": np.float32, "users": np.int64}
_DTYPES |= {"times": np.float64, "events": np.float32, "last_times": np.float64, "occasions": np.float32}


@dataclass(frozen=True)
class Pairs:
    """Some items for each row of a `Histories`. Item `n_items` stands for any unknown one."""

    starts: Ints
    items: Ints

    def __post_init__(self) -> None:
        object.__setattr__(self, "starts", frozen(np.ascontiguousarray(self.starts, np.int64)))
        object.__setattr__(self, "items", frozen(np.ascontiguousarray(self.items, np.uint32)))

    @property
    def rows(self) -> Ints:
        return entry_rows(self.starts)

    @property
    def keys(self) -> Ints:
        return pair_keys(self.rows, self.items)

    def take(self, rows: Ints) -> Pairs:
        starts, picked = take_rows(self.starts[rows], self.starts[rows + 1])
        return Pairs(starts, self.items[picked])


def pair_keys(users: Ints, items: Ints) -> Ints:
    """One number for each pair, which sorts by user and then by item. It is negative if either is."""
    keys: Ints = users.astype(np.int64) << 32 | items.astype(np.int64)
    return keys
