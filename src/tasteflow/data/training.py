"""What a fit is given."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, fields, replace
from functools import partial
from operator import getitem, methodcaller
from typing import Any

import numpy as np

from tasteflow.data.features import ItemFeatures
from tasteflow.data.feedback import neutral_rating
from tasteflow.data.histories import Histories, Partition
from tasteflow.data.scale import Scale
from tasteflow.data.weights import Mix
from tasteflow.kernels.arrays import Floats, Ints, Mask, frozen
from tasteflow.kernels.lazy import lazy_property
from tasteflow.kernels.partitions import by_partition

MOST_RATINGS_PER_USER = 10_000
"""Counted in similarities. Pairs grow with the square of a user's ratings, so a bot could swamp them."""


@dataclass(frozen=True)
class TrainingSet:
    histories: Histories
    target: Floats
    """Each rating under the trained weights."""
    mix: Mix
    scale: Scale
    user_hashes: Ints
    item_hashes: Ints
    """Of the text IDs. Randomness drawn from them stays the same when other users and items arrive."""
    seed: int
    period: float | None = None
    """In seconds, if the histories have times: the span that lists are made for, and the unit of a rating's age."""
    chronological: bool = False
    """Whether it is to predict what comes after it. A random holdout comes from the same time, so rewards no trend."""
    log: Histories | None = None
    """If there are events: the histories with an entry for each time that someone came back to an item."""
    features: ItemFeatures | None = None
    """For a family that `uses_features`, if the items have any."""
    _kept: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)
    _reopen: Callable[[], TrainingSet] | None = field(default=None, init=False, repr=False)

    def __reduce__(self) -> tuple[Any, ...]:
        if self._reopen:
            return self._reopen, ()
        return TrainingSet, tuple(getattr(self, each.name) for each in fields(self) if each.init)

    def reopened_by(self, reopen: Callable[[], TrainingSet] | None) -> TrainingSet:
        """It then travels to a worker as that call, and the worker reads the ratings from the store."""
        object.__setattr__(self, "_reopen", reopen)
        return self

    def _giving(self, made: TrainingSet, how: Callable[[TrainingSet], TrainingSet]) -> TrainingSet:
        return made.reopened_by(self._reopen and partial(_derive, self._reopen, how))

    @property
    def n_items(self) -> int:
        return len(self.item_hashes)

    @lazy_property
    def item_counts(self) -> Ints:
        return frozen(self.histories.item_counts(self.n_items))

    @property
    def activity(self) -> Histories:
        return self.log or self.histories

    @lazy_property
    def neutral(self) -> float:
        return neutral_rating(self.histories.without_events().ratings[:, 0])

    def of_partition(self, part: Partition) -> TrainingSet:
        """Those users alone."""
        hashes = self.user_hashes[part.rows]
        return replace(self, histories=part.users, target=self.target[part.entries], user_hashes=hashes, log=None)

    def where(self, keep: Mask) -> TrainingSet:
        target = by_partition(getitem, self.target, keep)
        return replace(self, histories=self.histories.where(keep), target=target, log=None)

    def during(self, start: float, end: float) -> TrainingSet:
        """What came after `start`, up to `end`. An entry with no time is older than any other."""

        def is_within(times: Floats) -> Mask:
            times = np.nan_to_num(times, nan=-np.finfo(float).max)
            return (times > start) & (times <= end)

        within = by_partition(is_within, self.activity.known_times)
        if self.log is None:
            made = self.where(within)
        else:
            merged = (log := self.log.where(within)).merged()
            target = by_partition(lambda ratings: ratings @ np.asarray(self.mix, np.float32), merged.ratings)
            made = replace(self, histories=merged, target=target, log=log)
        return self._giving(made, methodcaller("during", start, end))

    def without_events(self) -> TrainingSet:
        def rated() -> TrainingSet:
            made = self.where(~self.histories.is_event)
            made = replace(made, histories=replace(made.histories, events=None))
            return self._giving(made, TrainingSet.without_events)

        return self if self.histories.events is None else self.shared("ratings", rated)

    def shared[Value](self, key: Hashable, make: Callable[[], Value]) -> Value:
        """Work that fits with different settings have in common, done once while settings are tried."""
        if key not in self._kept:
            self._kept[key] = make()
        value: Value = self._kept[key]
        return value

    def pair_hashes(self) -> Ints:
        """A random number for each rating."""
        users = scramble(self.user_hashes + np.uint64(self.seed)).repeat(self.histories.lengths)
        return scramble(users ^ self.item_hashes.take(self.histories.items))


def _derive(reopen: Callable[[], TrainingSet], how: Callable[[TrainingSet], TrainingSet]) -> TrainingSet:
    return how(reopen())


def scramble(values: Ints) -> Ints:
    """Mix the bits of 64-bit numbers, with the constants of SplitMix64."""
    for shift, odd in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        values = values ^ (values >> np.uint64(shift))
        values *= np.uint64(odd)
    values ^= values >> np.uint64(31)
    return values


def noise_for(hashes: Ints, width: int, seed: int) -> Floats:
    """IDs × `width` uniform numbers with mean 0 and variance 1."""
    salts = scramble(np.arange(1, width + 1, dtype=np.uint64) + np.uint64(seed << 20)).astype(np.uint32)
    bits = hashes.astype(np.uint32)[:, None] ^ salts
    for odd in (0x85EBCA6B, 0xC2B2AE35):
        bits ^= bits >> np.uint32(15)
        bits *= np.uint32(odd)
    noise: Floats = bits.view(np.int32).astype(np.float32)
    noise *= np.float32(3**0.5 / 2**31)
    return noise


def sample_by_hash(hashes: Ints, most: int) -> Ints:
    """The places of the lowest, ascending. Much the same users are then picked from night to night."""
    return np.sort(np.argsort(hashes, kind="stable")[:most])
