"""Which items may be listed, and how many of a kind."""

import operator
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import chain
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from tasteflow.config.options import ListOptions
from tasteflow.data.histories import Histories, Pairs
from tasteflow.data.weights import named_values
from tasteflow.errors import InputError, unknown
from tasteflow.io.columns.names import attribute_name
from tasteflow.kernels.arrays import Mask, starts_of
from tasteflow.ranking.limits import Caps
from tasteflow.ranking.top_n import Lists
from tasteflow.serving.catalogue import UNKNOWN, Items
from tasteflow.serving.given import listed_ids
from tasteflow.serving.ratings import rating_columns
from tasteflow.serving.version import Choice, Version
from tasteflow.text import as_number

type Conditions = str | Sequence[str] | Mapping[str, Any]
type Listed = tuple[list[object] | None, list[object] | None]
"""The only items that may be listed, and those that never may."""

_CONDITION = re.compile(r"([^<>=!~]+)(<=|>=|!=|<|>|=|~)(.+)", re.DOTALL)
_ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_SCANS_KEPT = 64


@dataclass(frozen=True)
class Filters:
    allowed: Mask | None = None
    caps: Caps | None = None
    min_predicted: float | None = None

    @classmethod
    def of(cls, version: Version, options: ListOptions, listed: Listed | None = None) -> Filters:
        """`listed` saves reading the options' tables again."""
        if not isinstance(options.n, int | np.integer) or options.n < 1:
            raise InputError(f"A list needs at least one place, and n is {options.n!r}.")
        if (least := options.min_predicted) is not None:
            version.require_ratings("A least predicted rating")
            if not version.manifest.raters:
                raise InputError("No model in this version predicts ratings, so there are none to set a minimum on.")
            if not isinstance(least, Real) or not least <= version.manifest.scales[0].high:
                top = version.manifest.scales[0].high
                raise InputError(f"The least predicted rating must be a number up to {top:g}, and it is {least!r}.")
        limits = tuple(named_values(options.most_per or [], "brewery=2"))
        caps = version.cached(_recent)(_caps, limits) if limits else None
        return cls(_allowed_items(version, options, listed or listed_in(version, options)), caps, least)

    def __and__(self, other: Filters) -> Filters:
        """What both let through."""
        masks = [each.allowed for each in (self, other) if each.allowed is not None]
        least = [each.min_predicted for each in (self, other) if each.min_predicted is not None]
        caps = self.caps & other.caps if self.caps and other.caps else self.caps or other.caps
        return Filters(np.all(masks, axis=0) if masks else None, caps, max(least, default=None))

    @property
    def are_limits(self) -> bool:
        """Whether they depend on the user or on the rest of the list, and so may take ranking far down."""
        return self.caps is not None or self.min_predicted is not None

    def passing(self, version: Version, choice: Choice, users: Histories, lists: Lists) -> Mask:
        """The places that the limits leave. `allowed` is for the ranking itself to apply."""
        passed = lists.filled
        if self.min_predicted is not None:
            pairs = Pairs(starts_of(passed.sum(axis=1)), lists.items[passed])
            passed[passed] = rating_columns(version, choice, users, pairs)["rating"] >= self.min_predicted
        return self.caps.within(lists.items, passed) if self.caps else passed


def _recent(version: Version) -> Callable[..., Any]:
    """Remembers what was made of the attributes, as a site asks for the same few filters again and again."""
    return lru_cache(_SCANS_KEPT)(partial(lambda items, scan, *given: scan(items, *given), version.items))


def _allowed_items(version: Version, options: ListOptions, listed: Listed) -> Mask | None:
    """None if every item is."""
    masks = [version.cached(_recent)(_matching, *condition) for condition in conditions_in(options.where or ())]
    if options.min_ratings:
        masks.append(version.counts >= options.min_ratings)
    if options.max_ratings is not None:
        masks.append(version.counts <= options.max_ratings)
    only, never = listed
    if only is not None:
        masks.append(_marked(version, only, required=True))
    if never is not None:
        masks.append(~_marked(version, never, required=False))
    return np.all(masks, axis=0) if masks else None


def listed_in(version: Version, options: ListOptions) -> Listed:
    def read(items: Any, table: Any) -> list[object] | None:
        # As a table, a text names a file. Among IDs it would be one.
        sources = [each for each in (items, Path(table) if isinstance(table, str) else table) if each is not None]
        return [item for source in sources for item in listed_ids(source, "item", version)] if sources else None

    return read(options.only, options.only_file), read(options.never, options.never_file)


def _marked(version: Version, given: list[object], required: bool) -> Mask:
    dense = version.items.get_all(given)
    if required and given and (dense == UNKNOWN).all():
        version.items.find(given[0], "None of the items to choose from is known.")
    version.items.warn_unknown(given, dense, "cannot be listed")
    marked = np.zeros(len(version.counts), np.bool_)
    marked[dense[dense != UNKNOWN]] = True
    return marked


def conditions_in(where: Conditions) -> Iterable[tuple[str, str, tuple[str, ...]]]:
    if isinstance(where, Mapping):
        for attribute, value in where.items():
            yield attribute, "=", tuple(map(str, value if isinstance(value, list | tuple | set) else [value]))
        return
    for condition in [where] if isinstance(where, str) else where:
        if not (match := _CONDITION.fullmatch(condition)):
            raise InputError(f"Cannot read the condition {condition!r}. Write it like style=IPA|Stout or abv<6.")
        if re.search(r",\s*\w+\s*[<>=!~]", match[3]):
            raise InputError(
                f"{condition!r} holds two conditions. Give each its own --where, or its own place in a list."
            )
        yield match[1], match[2], tuple(match[3].split("|"))


def values_of(items: Items, attribute: str) -> tuple[list[str | None], dict[str, list[str]]]:
    """Each item's value, and the parts of each distinct one."""
    attributes, name = items.attributes, attribute_name(attribute)
    if name != "name" and name not in attributes:
        raise unknown("item attribute", attribute.strip(), ["name", *attributes])
    cells = items.names.tolist() if name == "name" else attributes[name]
    return cells, {cell: [part.strip() for part in cell.split("|")] for cell in set(cells) if cell is not None}


def _caps(items: Items, limits: Sequence[tuple[str, float]]) -> Caps:
    """An item counts towards each part of its value, and an item with no value towards nothing."""
    numbers: dict[tuple[int, str], int] = {}
    groups, most = [list[int]() for _ in range(len(items))], list[int]()
    for at, (attribute, limit) in enumerate(limits):
        if limit < 1 or not limit.is_integer():
            raise InputError(f"The most items for each {attribute} must be a whole number, 1 or more, not {limit:g}.")
        cells, parts = values_of(items, attribute)
        own = {
            cell: sorted({numbers.setdefault((at, piece.casefold()), len(numbers)) for piece in pieces if piece})
            for cell, pieces in parts.items()
        }
        most += [min(int(limit), len(cells))] * (len(numbers) - len(most))
        for item, cell in zip(groups, cells, strict=True):
            item += own[cell] if cell is not None else ()
    starts = starts_of(np.fromiter(map(len, groups), np.int64))
    return Caps(starts, np.fromiter(chain.from_iterable(groups), np.int64), np.array(most, np.int64))


def _matching(items: Items, attribute: str, relation: str, wanted: Sequence[str]) -> Mask:
    """An item with no value meets only `!=`. A value like Comedy|Drama equals each of its parts."""
    name = attribute_name(attribute)
    cells, parts = values_of(items, attribute)
    matched: set[str] = set()
    for value in wanted:
        test = _test(relation, value.strip())
        found = {cell for cell, pieces in parts.items() if any(map(test, pieces))}
        if not found and relation == "=" and np.isnan(as_number(value)):
            raise unknown(
                name,
                value,
                {piece for pieces in parts.values() for piece in pieces},
                f"For a part of one, write {name}~{value}.",
            )
        matched |= found
    if relation in _ORDERINGS and all(np.isnan(as_number(cell)) for cell in parts):
        raise InputError(f"The attribute {name!r} holds no numbers, so {relation} does not apply to it.")
    meets = np.fromiter(map(matched.__contains__, cells), np.bool_, len(cells))
    return ~meets if relation == "!=" else meets


def _test(relation: str, value: str) -> Callable[[str], bool]:
    number, folded = as_number(value), value.casefold()
    if relation == "~":
        return lambda cell: folded in cell.casefold()
    if relation not in _ORDERINGS:
        return lambda cell: cell.casefold() == folded or (number == number and as_number(cell) == number)
    if np.isnan(number):
        raise InputError(f"{relation} needs a number, and {value!r} is not one.")
    return lambda cell: _ORDERINGS[relation](as_number(cell), number)
