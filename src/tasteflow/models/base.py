"""What a model family provides. A model sees dense IDs and users' histories, stored or passed in."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from tasteflow.data.histories import Histories, Pairs
from tasteflow.data.training import TrainingSet
from tasteflow.data.weights import Target
from tasteflow.kernels.arrays import Arrays, Floats, Ints, frozen, starts_of
from tasteflow.kernels.graph import Graph
from tasteflow.ranking.tiles import Scorer, all_scores

LEAST_CO_RATERS = 3
"""A similarity that rests on fewer is mostly chance."""

ReasonKind = Literal[
    "your-ratings", "your-events", "resembles", "new-item", "again",
    "trending", "most-rated", "often-tried", "highly-rated", "popular-and-liked", "best-left",
]  # fmt: skip
MapBlocks = Callable[[Callable[[slice], Arrays], Sequence[slice]], Iterable[Arrays]]


class Outcome(NamedTuple):
    """A model fitted to some ratings, and what its users liked beyond those."""

    model: Any
    users: Histories
    liked: Pairs
    with_repeats: Pairs
    """Those, and the items that they came back to."""
    target: Target
    map_blocks: MapBlocks


class Ladder(NamedTuple):
    """The values to try for a setting: `start`, multiplied or divided by `step` a few times."""

    start: float
    step: float
    growth: float = 0.0
    """`start` is multiplied by the number of ratings to this power."""


@dataclass(frozen=True)
class Settings:
    """A family's settings, as a frozen dataclass. The config checks the bounds in their annotations."""

    __pydantic_config__: ClassVar[dict[str, Any]] = {"extra": "forbid", "allow_inf_nan": False}

    SCORING_ONLY: ClassVar[tuple[str, ...]] = ()
    """Settings that the fit does not use."""

    ADAPTED: ClassVar[dict[str, Ladder]] = {}
    """Settings that, left as None, are chosen on the validation slice."""
    REPLACED: ClassVar[dict[str, str]] = {}
    """Settings that have gone, each with the one to use in its place."""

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

    def for_trial(self) -> Self:
        """For fits that only choose settings. A model may cut those short, if that costs it little accuracy."""
        return self

    def without_ratings(self) -> Self:
        """For data that is events alone. A model that can do without a part that predicts ratings drops it here."""
        return self

    def check_parts(self, parts: Sequence[tuple[Family, Settings]]) -> str | None:
        """What it needs of them, if they will not do."""
        return None

    def calibrated(self, open_model: Callable[[Self], Any], data: TrainingSet, past: Iterable[Outcome]) -> Self:
        """With any setting filled in that no ladder can choose. It is called after the ladders are climbed.

        `past` gives the validation slice and then, under a split by time, earlier periods. Each of those costs a fit.
        """
        return self


class Model[Chosen: Settings](ABC):
    """Arrays by item have one more row at the end, which stands for an unknown item."""

    scores_are_ratings: ClassVar[bool] = False

    personal: ClassVar[bool] = True
    """False if it puts the items in one order for everyone."""

    arrays_by_user: ClassVar[tuple[str, ...]] = ()
    """Those with a row for each user in the fit. A forgotten user's rows are taken out of them."""

    least_co_raters: ClassVar[int] = 0
    """`similar` lists no item that shares fewer raters with the given one."""

    def __init__(
        self,
        arrays: Mapping[str, NDArray[Any]],
        settings: Chosen,
        n_items: int,
        parts: Mapping[str, Model[Any]] | None = None,
    ) -> None:
        self.parts = parts or {}
        self.arrays = {name: frozen(array) for name, array in arrays.items()}
        self.settings = settings
        self.n_items = n_items

    @property
    def general_reason(self) -> ReasonKind:
        """Given for a listed item when no item that the user liked counts in its favour."""
        return "highly-rated"

    @property
    def fallback_reason(self) -> ReasonKind | None:
        """For a model whose scorers have a `fallback` of their own."""
        return None

    def reads(self, users: Histories) -> Histories:
        """What it takes of these histories. Its other methods are given no more."""
        return users

    @abstractmethod
    def mix(self, target: Target) -> Scorer:
        """What scores every item for users' histories, under these weights. See ranking/tiles.py."""

    def mix_with_repeats(self, target: Target) -> Scorer:
        """For lists that may hold what a user already has. A model that knows who comes back overrides this."""
        return self.mix(target)

    def explain(self, user: Histories, items: Ints, target: Target) -> Floats:
        """Items × the one user's ratings: what each rating adds to each item's score."""
        return np.zeros((len(items), len(user.items)), np.float32)

    def resemblances(self, user: Histories, items: Ints) -> Floats:
        """As `explain`, for what the ratings add through the items' attributes."""
        return np.zeros((len(items), len(user.items)), np.float32)

    def similar(self, item: int) -> Floats | None:
        """Every item's similarity to `item`, NaN for none; or None if the model has no such notion."""
        return None

    def neighbours(self, items: Ints) -> Graph:
        """The same, as a row of links for each of `items`. A model that stores few links overrides this."""
        rows = np.array([self.similar(item) for item in items.tolist()], np.float32)
        known = np.isfinite(rows)
        return Graph(starts_of(known.sum(axis=1)), known.nonzero()[1].astype(np.uint32), rows[known])

    def factors(self, users: Histories, target: Target) -> tuple[Floats, Floats]:
        """The users' and the items' vectors, each followed by its bias. Only a factor model has them."""
        raise NotImplementedError


class Rater[Chosen: Settings](Model[Chosen]):
    """A model that predicts ratings. It is never shown an event, and is not trained where there are only those."""

    scores_are_ratings: ClassVar[bool] = True
    clips: ClassVar[bool] = True

    def reads(self, users: Histories) -> Histories:
        return users.without_events()

    @abstractmethod
    def predict(self, users: Histories, pairs: Pairs) -> Floats:
        """Pairs × rating columns, unclipped."""

    def rating_scorer(self, target: Target) -> Scorer:
        """Its scores are the predicted ratings. A model whose lists are in another order overrides this."""
        return self.mix(target)

    def score_items(self, target: Target, items: Ints) -> Callable[[Histories], Floats]:
        """Gives users × `items`, in a new array. A model that can score just those overrides this."""
        scorer = self.rating_scorer(target)
        return lambda users: all_scores(scorer, users, self.n_items).take(items, axis=1)


class RowBlock(Protocol):
    """Some users' or items' ratings, and whatever else about them never changes."""

    @property
    def rows(self) -> slice: ...


class Blocks(Protocol):
    """Consecutive `RowBlock`s that have not been read yet. So a worker reads its own, and no others."""

    @property
    def rows(self) -> Sequence[slice]: ...

    def run(self, numbers: slice) -> Blocks: ...

    def read(self) -> Sequence[RowBlock]: ...


Step = Callable[..., Any]
Pass = Callable[[Step, Blocks, Arrays, Arrays, Any], list[Any]]
"""`(step, blocks, own, others, small)` calls `step(block, own, others, small)` for each block, and gives the results.

A step gets its block's rows of the `own` arrays, which it may change in place. Nothing else may change any of the
arrays. On a cluster the blocks stay on their workers, and an array travels only when it is new or has changed.
"""


class Executor(NamedTuple):
    """What a fit spreads its work with. Results must not depend on the number of threads."""

    map: Callable[[Callable[[Any], Any], Sequence[Any]], list[Any]]
    """Calls a function on each block, side by side, and gives the results in order."""
    threads: int
    require_memory: Callable[[int, str, str], None]
    """Given the bytes needed, for what, and some advice, it refuses work that would not fit."""
    passes: Pass | None = None
    """For the shape `factorise`."""


class Range(NamedTuple):
    """For `tune`: any value between these on a log scale, or else in even steps."""

    low: float
    high: float
    step: float | None = None


@dataclass(frozen=True)
class Family:
    """What an entry point in the group `tasteflow.models` names."""

    settings: type[Settings]
    model: type[Model[Any]]
    fit: str
    """`module:function`, which takes a TrainingSet, the settings and an Executor, and returns the model's arrays.
    It is imported on first use, so that queries do not pay for what only a fit needs."""
    shape: Literal["fit", "pairs", "factorise"] = "fit"
    """How its work is spread. Each is described by the file of that name in tasks/."""
    search_space: Mapping[str, Range | Sequence[Any]] = field(default_factory=dict)
    preference: int = 100
    """Where the data is too small to tell models apart, the lowest is the champion."""
    seeded: bool = False
    """Whether the seed decides anything in its fit."""
    textbook: bool = False
    """Trained only when named, and a champion only when nothing else was trained."""
    answers_similar: int = 0
    """The highest is the first choice for `similar`."""
    needs_times: bool = False
    """It is left out of the usual models when the ratings have none."""
    needs_events: bool = False
    """Likewise, when there are only ratings."""
    uses_features: bool = False
    """Whether its fit is given the items' features, and so is run again when an attribute changes."""
    holds_ratings: bool = False
    """Whether its fit keeps all the ratings in memory. A cluster's workers are checked for room before it starts."""
    baseline: bool = False
    """Whether it is the simple list that others are set against."""
    earlier: tuple[Family, ...] = ()
    """Its earlier revisions, oldest first. Stored versions are answered by the revision that made them."""

    @property
    def has_similarities(self) -> bool:
        return self.model.similar is not Model.similar
