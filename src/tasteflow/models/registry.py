"""Finds model families through the entry-point group `tasteflow.models`, our own and other packages' alike."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from numpy.typing import NDArray

from tasteflow.errors import InputError
from tasteflow.kernels.fingerprint import fingerprint
from tasteflow.models.base import Family, Model, Rater, Settings


class MissingFamily(InputError):
    def __init__(self, name: str, state: str = "missing, or has changed") -> None:
        super().__init__(f"The package that provides the model family {name!r} is {state}.")
        self.name = name


@cache
def installed() -> dict[str, EntryPoint]:
    """Another package cannot take the name of one of ours."""
    return {point.name: point for point in sorted(entry_points(group="tasteflow.models"), key=_is_ours)}


def _is_ours(point: EntryPoint) -> bool:
    return point.module.startswith("tasteflow.")


def built_in() -> list[str]:
    """Only these are trained unasked. Another package's family is not even imported until it is named."""
    return [name for name, point in installed().items() if _is_ours(point)]


@cache
def load_family(name: str) -> Family:
    try:
        family: Family = installed()[name].load()
    except Exception as error:  # another package's fault must not stop the other models
        raise MissingFamily(name, f"broken: {error!r}" if name in installed() else "missing") from error
    return family


@dataclass(frozen=True)
class _Unread(Settings):
    """A missing family's stored settings. They are kept as they are, and the version's other models still answer."""

    stored: dict[str, Any]


def rounded(value: float, digits: int = 2) -> float:
    return float(f"{value:.{digits}g}")


@dataclass(frozen=True)
class Entry:
    """A family with its settings, as a config names it."""

    family: str
    settings: Settings
    revision: int | None = None
    """Of the family, counted from 1, if it is not the latest."""

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Entry:
        name, values, revision = stored["family"], stored["settings"], stored.get("revision", 1)
        try:
            latest = load_family(name)
            kind = (*latest.earlier, latest)[revision - 1]
            return cls(name, kind.settings(**values), None if kind is latest else revision)
        except MissingFamily, TypeError, IndexError:  # the package may have renamed a setting since
            if name in built_in():
                raise
            return cls(name, _Unread(values), revision)

    def to_json(self) -> dict[str, Any]:
        settings = self.settings.stored if isinstance(self.settings, _Unread) else asdict(self.settings)
        return {"family": self.family, "settings": settings, "revision": self.revision or len(self.kind.earlier) + 1}

    @property
    def usable(self) -> bool:
        return not isinstance(self.settings, _Unread)

    @property
    def kind(self) -> Family:
        if not self.usable:
            raise MissingFamily(self.family)
        latest = load_family(self.family)
        return latest.earlier[self.revision - 1] if self.revision else latest

    @property
    def rates(self) -> bool:
        return issubclass(self.kind.model, Rater)

    @property
    def metric(self) -> str:
        """What its settings are chosen by."""
        return "rmse" if self.rates else "ndcg"

    @property
    def code(self) -> str:
        """The fingerprint of everything that fits it or scores with it."""
        kind, declared = self.kind, installed()[self.family].module
        return fingerprint(declared, kind.fit.partition(":")[0], kind.settings.__module__, kind.model.__module__)

    def changed(self, **settings: Any) -> Entry:
        return replace(self, settings=replace(self.settings, **settings))

    def started(self, n_ratings: int) -> Entry:
        """With each unset setting at the start of its ladder."""
        starts = {
            name: rounded(ladder.start * max(n_ratings, 1) ** ladder.growth)
            for name, ladder in self.settings.ADAPTED.items()
            if getattr(self.settings, name) is None
        }
        return self.changed(**starts)

    def for_fit(self) -> Entry:
        """Less what only scoring uses, so that entries which differ in just that share a fit."""
        return self.changed(**dict.fromkeys(self.settings.SCORING_ONLY))

    def open(
        self, arrays: Mapping[str, NDArray[Any]], n_items: int, parts: Mapping[str, Model[Any]] | None = None
    ) -> Model[Any]:
        return self.kind.model(arrays, self.settings, n_items, parts)
