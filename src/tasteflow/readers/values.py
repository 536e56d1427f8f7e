"""What the values in a column say about it: whether it holds ratings, and on what scale."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from duckdb import DuckDBPyConnection

from tasteflow import sql
from tasteflow.arrays import Floats, Ints
from tasteflow.scale import Scale


@dataclass(frozen=True)
class Values:
    """A column's numbers, ascending, with their counts."""

    numbers: Floats
    counts: Ints
    unreadable: int

    @property
    def total(self) -> int:
        return int(self.counts.sum())

    @property
    def numeric(self) -> bool:
        return self.total > 0 and self.total >= 4 * self.unreadable

    def quantile(self, share: float) -> float:
        return float(self.numbers[np.searchsorted(np.cumsum(self.counts), share * self.total)])

    def share_within(self, low: float, high: float) -> float:
        return float(self.counts[(self.numbers >= low) & (self.numbers <= high)].sum() / self.total)

    def scale(self) -> Scale:
        """Their range, less slips far outside it: one 45 for 4.5 must not stretch the scale."""
        low, high = self.quantile(0.005), self.quantile(0.995)
        margin = max(high - low, abs(high), abs(low))
        plausible = (
            self.numbers[(self.numbers >= low - margin) & (self.numbers < high + margin)] if margin else self.numbers
        )
        return Scale(float(plausible[0]), float(plausible[-1]))


def read_values(database: DuckDBPyConnection, relation: str, columns: Sequence[str]) -> dict[str, Values]:
    if not columns:
        return {}
    database.execute(f"CREATE OR REPLACE VIEW candidates AS SELECT {', '.join(columns)} FROM {relation}")
    found = database.execute(sql.text("values.sql")).fetchnumpy()
    values = {}
    for column in columns:
        own = found["source_column"] == column
        numbers, counts = np.asarray(found["rating"][own]), np.asarray(found["count"][own])
        readable = ~np.isnan(numbers)
        values[column] = Values(numbers[readable], counts[readable], int(counts[~readable].sum()))
    return values


def column_scales(columns: Sequence[Values | None], given: tuple[float, float] | None) -> list[Scale]:
    """A scale for each rating column. They share one, but for an aspect that is plainly on its own."""
    filled = [column for column in columns if column and column.total]
    if given or not filled:
        return [Scale(*(given or (0.0, 0.0)))] * len(columns)
    own = [column.scale() if column and column.total else None for column in columns]
    main = filled[0].scale()

    def apart(column: Values | None, scale: Scale | None) -> bool:
        if not (column and scale and min(column.total, filled[0].total) >= 30 and min(main.high, scale.high) > 0):
            return False
        return not 1 / 1.9 < scale.high / main.high < 1.9

    separate = [apart(column, scale) for column, scale in zip(columns, own, strict=True)]
    together = [scale for scale, alone in zip(own, separate, strict=True) if scale and not alone]
    shared = Scale(min(scale.low for scale in together), max(scale.high for scale in together))
    return [scale if scale and alone else shared for scale, alone in zip(own, separate, strict=True)]
