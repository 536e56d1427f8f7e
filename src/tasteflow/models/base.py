"""What every model offers. A model sees dense IDs and users' histories, stored or passed in."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, NamedTuple, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from tasteflow.arrays import Floats, Ints, even_blocks, frozen
from tasteflow.histories import Histories, Pairs
from tasteflow.weights import Target

TILE_SCORES = 1 << 18
"""Scores in a tile: few enough to stay in the processor's cache until they are ranked."""


@dataclass(frozen=True)
class Settings:
    """Plain dataclasses, so that queries need not load pydantic. The config checks their bounds."""

    __pydantic_config__: ClassVar[dict[str, Any]] = {"extra": "forbid", "allow_inf_nan": False}

    @property
    def takes_weights(self) -> bool:
        """Whether one fit answers any weights."""
        return True

    @property
    def fits_target(self) -> bool:
        """Whether the fit depends on the weights given at training time."""
        return False


class Tile(NamedTuple):
    """Scores for some rows of a `Histories` and some items. NaN means that there is no evidence."""

    rows: Ints
    items: Ints
    scores: Floats


class Scorer(Protocol):
    """A model mixed for one weighting."""

    def tiles(self, users: Histories, floors: Floats) -> Iterator[Tile]:
        """Score every user and item once.

        The caller raises `floors` after each tile to the score that each user's list now takes to
        enter. A score that is certain to be lower may be left out.
        """


_Settings = TypeVar("_Settings", bound=Settings)


class Model(ABC, Generic[_Settings]):
    """Arrays by item have one more row at the end, which stands for an unknown item."""

    scores_are_ratings: ClassVar[bool] = False

    def __init__(self, arrays: Mapping[str, NDArray[Any]], settings: _Settings, n_items: int) -> None:
        self.arrays = {name: frozen(array) for name, array in arrays.items()}
        self.settings = settings
        self.n_items = n_items

    @abstractmethod
    def mix(self, target: Target) -> Scorer: ...

    def similar(self, item: int) -> Floats | None:
        """Every item's similarity to `item`, NaN for none; or None if the model has no such notion."""
        return None


class Rater(Model[_Settings]):
    """A model that predicts ratings."""

    scores_are_ratings: ClassVar[bool] = True
    clips: ClassVar[bool] = True

    @abstractmethod
    def predict(self, users: Histories, pairs: Pairs) -> Floats:
        """Pairs × rating columns, unclipped."""


def user_blocks(users: Histories, width: int) -> Iterator[tuple[Ints, Histories]]:
    """As many users at a time as make a tile of `width` items."""
    for block in even_blocks(len(users), max(1, TILE_SCORES // width)):
        yield np.arange(block.start, block.stop), users.block(block)


def mixed(columns: Floats, target: Target) -> Floats:
    """The weighted rating from rating columns on the last axis."""
    return columns @ np.asarray(target.mix, columns.dtype)
