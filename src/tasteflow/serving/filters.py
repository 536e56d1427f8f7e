"""Which items may be listed."""

import operator
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from tasteflow.config.options import ListOptions
from tasteflow.errors import InputError, unknown
from tasteflow.io.columns.names import Role, attribute_name
from tasteflow.kernels.arrays import Mask
from tasteflow.serving.catalogue import UNKNOWN
from tasteflow.serving.version import Version

if TYPE_CHECKING:
    import pandas as pd

IdSource: TypeAlias = "Iterable[object] | os.PathLike[str] | pd.DataFrame"
Conditions: TypeAlias = str | Sequence[str] | Mapping[str, Any]

_CONDITION = re.compile(r"([^<>=!~]+)(<=|>=|!=|<|>|=|~)(.+)", re.DOTALL)
_ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def allowed_items(version: Version, options: ListOptions) -> Mask | None:
    """None if every item is."""
    if not isinstance(options.n, int | np.integer) or options.n < 1:
        raise InputError(f"A list needs at least one place, and n is {options.n!r}.")
    masks = [_matching(version, *condition) for condition in _conditions(options.where or ())]
    if options.min_ratings:
        masks.append(version.counts >= options.min_ratings)
    if only := [each for each in (options.only, _table(options.only_file)) if each is not None]:
        masks.append(_marked(version, only, required=True))
    if never := [each for each in (options.never, _table(options.never_file)) if each is not None]:
        masks.append(~_marked(version, never, required=False))
    return np.all(masks, axis=0) if masks else None


def _table(source: Any) -> Any:
    """Here a text names a file. Among IDs it would be one."""
    return Path(source) if isinstance(source, str) else source


def listed_ids(source: IdSource, role: Role, version: Version) -> list[object]:
    """From a Path or DataFrame, its user or item column. One ID alone is a list of one, not of its letters."""
    if isinstance(source, os.PathLike) or hasattr(source, "columns"):
        from tasteflow.io.queries import read_ids

        return [*read_ids(source, role, version.manifest.data)]  # type: ignore[arg-type]
    if isinstance(source, str) or not isinstance(source, Iterable):
        return [source]
    return list(source.tolist() if hasattr(source, "tolist") else source)


def _marked(version: Version, sources: Sequence[IdSource], required: bool) -> Mask:
    given = [item for source in sources for item in listed_ids(source, "item", version)]
    dense = version.items.get_all(given)
    if required and given and (dense == UNKNOWN).all():
        version.items.find(given[0], "None of the items to choose from is known.")
    version.items.warn_unknown(given, dense, "cannot be listed")
    marked = np.zeros(len(version.counts), np.bool_)
    marked[dense[dense != UNKNOWN]] = True
    return marked


def _conditions(where: Conditions) -> Iterable[tuple[str, str, list[str]]]:
    if isinstance(where, Mapping):
        for attribute, value in where.items():
            yield attribute, "=", [str(each) for each in (value if isinstance(value, list | tuple | set) else [value])]
        return
    for condition in [where] if isinstance(where, str) else where:
        if not (match := _CONDITION.fullmatch(condition)):
            raise InputError(f"Cannot read the condition {condition!r}. Write it like style=IPA|Stout or abv<6.")
        if re.search(r",\s*\w+\s*[<>=!~]", match[3]):
            raise InputError(
                f"{condition!r} holds two conditions. Give each its own --where, or its own place in a list."
            )
        yield match[1], match[2], match[3].split("|")


def _matching(version: Version, attribute: str, relation: str, wanted: list[str]) -> Mask:
    """An item with no value meets only `!=`. A value like Comedy|Drama equals each of its parts."""
    attributes, name = version.items.attributes, attribute_name(attribute)
    if name != "name" and name not in attributes:
        raise unknown("item attribute", attribute.strip(), ["name", *attributes])
    cells = version.items.names.tolist() if name == "name" else attributes[name]
    parts = {cell: [part.strip() for part in cell.split("|")] for cell in set(cells) if cell is not None}
    matched: set[str] = set()
    for value in wanted:
        test = _test(relation, value.strip())
        found = {cell for cell, pieces in parts.items() if any(map(test, pieces))}
        if not found and relation == "=" and np.isnan(_number(value)):
            raise unknown(
                name,
                value,
                {piece for pieces in parts.values() for piece in pieces},
                f"For a part of one, write {name}~{value}.",
            )
        matched |= found
    if relation in _ORDERINGS and all(np.isnan(_number(cell)) for cell in parts):
        raise InputError(f"The attribute {name!r} holds no numbers, so {relation} does not apply to it.")
    meets = np.fromiter(map(matched.__contains__, cells), np.bool_, len(cells))
    return ~meets if relation == "!=" else meets


def _test(relation: str, value: str) -> Callable[[str], bool]:
    number, folded = _number(value), value.casefold()
    if relation == "~":
        return lambda cell: folded in cell.casefold()
    if relation not in _ORDERINGS:
        return lambda cell: cell.casefold() == folded or (number == number and _number(cell) == number)
    if np.isnan(number):
        raise InputError(f"{relation} needs a number, and {value!r} is not one.")
    return lambda cell: _ORDERINGS[relation](_number(cell), number)


def _number(text: str) -> float:
    try:
        return float(text.rstrip("% "))
    except ValueError:
        return np.nan
