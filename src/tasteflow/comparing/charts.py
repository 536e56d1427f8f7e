"""A few small SVG charts. A plotting library would take longer to import than a small run takes."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from html import escape

_WIDTH, _HEIGHT = 560, 340
_LEFT, _RIGHT, _TOP, _BOTTOM = 64, 430, 34, 290
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555", "#9467bd")

Series = Mapping[str, Sequence[tuple[float, float]]]


@dataclass(frozen=True)
class _Axis:
    ticks: list[float]
    start: float
    end: float

    @classmethod
    def over(cls, values: Sequence[float], start: float, end: float) -> "_Axis":
        """With about five round ticks."""
        low, high = min(values), max(values)
        rough = (high - low) / 5 or abs(high) / 5 or 1
        power = 10.0 ** math.floor(math.log10(rough))
        step = power * next(factor for factor in (1, 2, 5, 10) if factor * power >= rough)
        first = math.floor(low / step)
        return cls([step * tick for tick in range(first, max(math.ceil(high / step), first + 1) + 1)], start, end)

    def at(self, value: float) -> float:
        return round(
            self.start + (self.end - self.start) * (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0]), 1
        )


def plot(title: str, series: Series, x_label: str, y_label: str) -> str:
    """A line for each series, or a dot for one with a single point."""
    points = [point for each in series.values() for point in each]
    xs, ys = _Axis.over([x for x, _ in points], _LEFT, _RIGHT), _Axis.over([y for _, y in points], _BOTTOM, _TOP)
    marks = _frame(ys, y_label) + [_text(xs.at(tick), _BOTTOM + 16, f"{tick:.6g}") for tick in xs.ticks]
    marks.append(_text((_LEFT + _RIGHT) / 2, _BOTTOM + 38, x_label))
    for index, each in enumerate(series.values()):
        colour, places = _COLOURS[index % len(_COLOURS)], [(xs.at(x), ys.at(y)) for x, y in each]
        if len(places) == 1:
            marks.append(f'<circle cx="{places[0][0]}" cy="{places[0][1]}" r="6" fill="{colour}" opacity=".85"/>')
        else:
            path = " ".join(f"{x},{y}" for x, y in places)
            marks.append(f'<polyline points="{path}" fill="none" stroke="{colour}" stroke-width="2"/>')
    return _chart(title, marks + _legend(list(series)))


def bars(title: str, groups: Mapping[str, Sequence[float]], names: Sequence[str], y_label: str) -> str:
    """In each group, a bar for each of `names`."""
    ys = _Axis.over([0, *(value for values in groups.values() for value in values)], _BOTTOM, _TOP)
    marks, room = _frame(ys, y_label), (_RIGHT - _LEFT) / len(groups)
    for place, (group, values) in enumerate(groups.items()):
        width = 0.8 * room / len(values)
        for index, value in enumerate(values):
            box = _LEFT + room * (place + 0.1) + index * width, ys.at(value), width, _BOTTOM - ys.at(value)
            marks.append(_box(*box, _COLOURS[index % len(_COLOURS)]))
        marks.append(_text(_LEFT + room * (place + 0.5), _BOTTOM + 16 + 14 * (place % 2), group))
    return _chart(title, marks + _legend(names))


def grid(title: str, shares: Mapping[str, Mapping[str, float | None]]) -> str:
    """A shaded square for each pair."""
    left, width, height = 130, 410 / len(shares), (_BOTTOM - _TOP) / len(shares)
    marks = []
    for row, (name, values) in enumerate(shares.items()):
        top = _TOP + row * height
        marks.append(_text(left - 6, top + height / 2 + 4, name, 'text-anchor="end"'))
        marks.append(_text(left + (row + 0.5) * width, _BOTTOM + 16 + 14 * (row % 2), name))
        for column, share in enumerate(values.values()):
            if share is not None:
                marks.append(
                    _box(left + column * width, top, width - 1, height - 1, f"hsl(202,70%,{97 - 42 * share:.0f}%)")
                )
                marks.append(_text(left + (column + 0.5) * width, top + height / 2 + 4, f"{share:.0%}"))
    return _chart(title, marks)


def _frame(ys: _Axis, label: str) -> list[str]:
    marks = [_text(-(_TOP + _BOTTOM) / 2, 14, label, 'text-anchor="middle" transform="rotate(-90)"')]
    for tick in ys.ticks:
        marks.append(_box(_LEFT, ys.at(tick), _RIGHT - _LEFT, 1, "#e3e3e3"))
        marks.append(_text(_LEFT - 6, ys.at(tick) + 4, f"{tick:.6g}", 'text-anchor="end"'))
    return marks


def _legend(names: Sequence[str]) -> list[str]:
    return [
        _box(_RIGHT + 14, _TOP + 18 * index, 10, 10, _COLOURS[index % len(_COLOURS)])
        + _text(_RIGHT + 30, _TOP + 18 * index + 9, name, "")
        for index, name in enumerate(names)
    ]


def _box(x: float, y: float, width: float, height: float, colour: str) -> str:
    return f'<rect x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height:.1f}" fill="{colour}"/>'


def _text(x: float, y: float, text: str, style: str = 'text-anchor="middle"') -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" {style}>{escape(text)}</text>'


def _chart(title: str, marks: Sequence[str]) -> str:
    heading = _text(8, 18, title, 'font-size="14" font-weight="bold"')
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" '
        f'aria-label="{escape(title)}" font-family="sans-serif" font-size="11" fill="#222">'
        f"{_box(0, 0, _WIDTH, _HEIGHT, '#fff')}{heading}{''.join(marks)}</svg>"
    )
