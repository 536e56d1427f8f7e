"""What every model offers. A model sees dense IDs and users' histories, stored or passed in."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, NamedTuple, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from tasteflow.arrays import Floats, Ints, even_blocks, frozen
from tasteflow.histories import Histories, Pairs
from tasteflow.weights import Target

TILE_SCORES = 1 << 18
"""Scores in a tile: few enough to stay in the processor's cache until they are ranked."""


class Ladder(NamedTuple):
    """The values to try for a setting: `start`, multiplied or divided by `step` a few times."""

    start: float
    step: float
    growth: float = 0.0
    """`start` is multiplied by the number of ratings to this power."""
    margin: float = 0.0
    """The least gain, as a share, that is worth a step down."""


@dataclass(frozen=True)
class Settings:
    """Plain dataclasses, so that queries need not load pydantic. The config checks their bounds."""

    __pydantic_config__: ClassVar[dict[str, Any]] = {"extra": "forbid", "allow_inf_nan": False}

    SCORING_ONLY: ClassVar[tuple[str, ...]] = ()
    """Settings that the fit does not use."""

    ADAPTED: ClassVar[dict[str, "Ladder"]] = {}
    """Settings that, left as None, are chosen on the validation slice."""

    @property
    def takes_weights(self) -> bool:
        """Whether one fit answers any weights."""
        return True

    @property
    def fits_target(self) -> bool:
        """Whether the fit depends on the weights given at training time."""
        return False

    @property
    def unset(self) -> bool:
        """Whether any setting is left to be chosen on the validation slice."""
        return any(getattr(self, name) is None for name in self.ADAPTED)

    @property
    def parts(self) -> tuple[str, ...]:
        """The names of the other models that this one is made of."""
        return ()


class Tile(NamedTuple):
    """Scores for some rows of a `Histories` and some items. NaN means that there is no evidence."""

    rows: Ints
    items: Ints
    """One line of items for all the rows, or one for each."""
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

    personal: ClassVar[bool] = True
    """False if it puts the items in one order for everyone."""

    arrays_by_user: ClassVar[tuple[str, ...]] = ()
    """Those with a row for each user in the fit. A forgotten user's rows are taken out of them."""

    general_reason: ClassVar[str] = "rated highly by others"
    """Given for a listed item when none of the user's own ratings counts in its favour."""

    def __init__(
        self,
        arrays: Mapping[str, NDArray[Any]],
        settings: _Settings,
        n_items: int,
        parts: Mapping[str, "Model[Any]"] | None = None,
    ) -> None:
        self.parts = parts or {}
        self.arrays = {name: frozen(array) for name, array in arrays.items()}
        self.settings = settings
        self.n_items = n_items

    @abstractmethod
    def mix(self, target: Target) -> Scorer: ...

    def explain(self, user: Histories, items: Ints, target: Target) -> Floats:
        """Items × the one user's ratings: what each rating adds to each item's score."""
        return np.zeros((len(items), len(user.items)), np.float32)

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

    def score_items(self, target: Target, items: Ints) -> Callable[[Histories], Floats]:
        """Gives users × `items`, in a new array. A model that can score just those overrides this."""
        scorer = self.mix(target)
        return lambda users: all_scores(scorer, users, self.n_items).take(items, axis=1)


def all_scores(scorer: Scorer, users: Histories, n_items: int) -> Floats:
    """Users × items."""
    scores = np.full((len(users), n_items), np.nan, np.float32)
    for tile in scorer.tiles(users, np.full(len(users), -np.inf, np.float32)):
        scores[tile.rows[:, None], tile.items] = tile.scores
    return scores


def user_blocks(users: Histories, width: int) -> Iterator[tuple[Ints, Histories]]:
    """As many users at a time as make a tile of `width` items."""
    for block in even_blocks(len(users), max(1, TILE_SCORES // width)):
        yield np.arange(block.start, block.stop), users.block(block)


def mixed(columns: Floats, target: Target) -> Floats:
    """The weighted rating from rating columns on the last axis."""
    return columns @ np.asarray(target.mix, columns.dtype)
