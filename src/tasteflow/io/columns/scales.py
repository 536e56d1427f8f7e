"""Which numbers in the rating columns are ratings, which mean "unrated", and what scale that leaves."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from tasteflow.data.scale import Scale
from tasteflow.errors import InputError, UnclearInput
from tasteflow.io.columns.values import Values

_LEAST_PILE = 5
_ZERO_PILE = 0.25


@dataclass(frozen=True)
class Reading:
    scales: list[Scale]
    markers: list[list[float]]
    """For each column, the numbers that mean "unrated"."""
    notes: list[str]


def read_scales(
    columns: Mapping[str, Values], given: tuple[float, float] | None, missing: Mapping[str, Sequence[float]]
) -> Reading:
    """`missing` holds the markers of the columns for which they are known."""
    for header, column in columns.items():
        if column.out_of and (column.out_of[1:] or column.quantile(0.5) > column.out_of[0]):
            others = f"out of {column.out_of[1]:g}" if column.out_of[1:] else "above that"
            raise InputError(
                f"Some ratings in {header} are out of {column.out_of[0]:g}, and some {others}. "
                "Write them all on one scale."
            )
    top = max((column.scale().high for column in columns.values() if column.total), default=0)
    markers = {
        header: list(missing[header]) if header in missing else _markers(header, column, given, top)
        for header, column in columns.items()
    }
    notes = []
    for marker in sorted({0.0, *(marker for each in markers.values() for marker in each)}):
        for unrated in (True, False):
            where = [
                header
                for header, column in columns.items()
                if column.count(marker) and (marker in markers[header]) == unrated
            ]
            if where and (unrated or marker == 0):
                cells = sum(columns[header].count(marker) for header in where)
                meaning = "unrated" if unrated else "a rating"
                notes.append(f"{marker:g} is read as {meaning} in {', '.join(where)} ({cells:,} cells).")
    kept = [column.without(markers[header]) for header, column in columns.items()]
    return Reading(_scales(kept, given), list(markers.values()), notes)


def _markers(header: str, column: Values, given: tuple[float, float] | None, top: float) -> list[float]:
    if given:
        return [] if given[0] <= 0 <= given[1] else [0.0]
    if column.out_of:
        return []
    for extreme in column.numbers[[0, -1]] if column.total else ():
        if extreme and column.count(extreme) >= max(_LEAST_PILE, column.total / 200) and column.stands_apart(extreme):
            raise _ambiguous(header, column, extreme)
    rest, zeros = column.without([0]), column.count(0)
    if not zeros or not rest.total:
        return []
    nearest = np.searchsorted(rest.numbers, 0)
    piled = zeros >= max(
        _LEAST_PILE, _ZERO_PILE * column.total, 3 * rest.counts[max(nearest - 1, 0) : nearest + 1].max()
    )
    scale = rest.scale()
    if 5 in (scale.high, top) and scale.high <= 5 and scale.low >= (0.5 if piled else 1):
        return [0.0]
    if piled and len(rest.numbers) > 3:
        raise _ambiguous(header, column, 0)
    return []


def _ambiguous(header: str, column: Values, value: float) -> InputError:
    rest = column.without([value]).scale()
    return UnclearInput(
        f"{column.count(value) / column.total:.0%} of the values in {header} are {value:g}, and the rest are "
        f"{rest.low:g} to {rest.high:g}.",
        f"If {value:g} means unrated, give --missing={value:g}; "
        f"if it is a rating, give --scale={min(rest.low, value):g},{max(rest.high, value):g}.",
        "Leave blank the cells that mean unrated.",
    )


def _scales(columns: Sequence[Values], given: tuple[float, float] | None) -> list[Scale]:
    """The columns share one scale, but for an aspect that is plainly on its own."""
    filled = [column for column in columns if column.total]
    if given or not filled:
        return [Scale(*(given or (0.0, 0.0)))] * len(columns)
    main = filled[0].scale()

    def apart(column: Values) -> bool:
        enough = min(column.total, filled[0].total) >= 30 and min(main.high, column.scale().high) > 0
        if column.out_of:
            return True
        return enough and not 1 / 1.9 < column.scale().high / main.high < 1.9

    together = [column.scale() for column in filled if not apart(column)] or [main]
    shared = Scale(min(scale.low for scale in together), max(scale.high for scale in together))
    return [column.scale() if apart(column) else shared for column in columns]
