"""What the values in a column are: how many of each number, and how many that are not numbers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from duckdb import DuckDBPyConnection

from tasteflow import sql
from tasteflow.data.scale import Scale
from tasteflow.io.formats.table import Table
from tasteflow.kernels.arrays import Floats, Ints

CONSTANT = 0.9
"""The share of items that must keep one value for it to be theirs. Some get renamed or reclassified."""


@dataclass(frozen=True)
class Values:
    numbers: Floats
    """Ascending."""
    counts: Ints
    unreadable: int
    commonest_text: str = ""
    out_of: tuple[float, ...] = ()
    """What those that are fractions, such as 7/10, are out of."""
    plain: bool = False
    """Whether a cast reads every cell right, which is three times as fast as `as_rating`."""

    @property
    def total(self) -> int:
        return int(self.counts.sum())

    @property
    def numeric(self) -> bool:
        return self.total > 0 and self.total >= 4 * self.unreadable

    @property
    def whole(self) -> bool:
        return self.plain and not self.unreadable and not (self.numbers % 1).any()

    def reader(self, cell: str) -> str:
        return f"try_cast({cell} AS DOUBLE)" if self.plain and not self.unreadable else f"as_rating({cell})"

    def count(self, number: float) -> int:
        return int(self.counts[self.numbers == number].sum())

    def without(self, numbers: Sequence[float]) -> Values:
        kept = ~np.isin(self.numbers, numbers)
        return replace(self, numbers=self.numbers[kept], counts=self.counts[kept])

    def quantile(self, share: float) -> float:
        return float(self.numbers[np.searchsorted(np.cumsum(self.counts), share * self.total)])

    def share_within(self, low: float, high: float) -> float:
        return float(self.counts[(self.numbers >= low) & (self.numbers <= high)].sum() / self.total)

    def stands_apart(self, extreme: float) -> bool:
        """Whether the lowest or highest number is off the scale that the others make, as 99 or −1 often is."""
        rest = self.without([extreme])
        if len(rest.numbers) < 3 or rest.total < 10:
            return False
        low, high = rest.numbers[[0, -1]]
        if extreme < 0 <= low:
            return bool(low - extreme > 1.5 * np.median(np.diff(rest.numbers)))
        return bool(extreme - high > 0.75 * max(high - low, abs(high)) or low - extreme > max(high - low, abs(low)))

    def scale(self) -> Scale:
        """Their range, less slips far outside it: one 45 for 4.5 must not stretch the scale."""
        if self.out_of:
            return Scale(min(float(self.numbers[0]), 1), self.out_of[0])
        low, high = self.quantile(0.005), self.quantile(0.995)
        margin = max(high - low, abs(high), abs(low)) or np.inf
        near = (self.numbers >= low - margin) & (self.numbers < high + margin)
        kept = Values(self.numbers[near], self.counts[near], 0)
        for end in (-1, -1, 0):
            if kept.counts[end] < 5 and kept.stands_apart(kept.numbers[end]):
                kept = kept.without([kept.numbers[end]])
        return Scale(float(kept.numbers[0]), float(kept.numbers[-1]))


def read_values(database: DuckDBPyConnection, relation: str, cell: str) -> Values:
    """`cell` is an expression over `relation`."""
    database.execute(f"CREATE OR REPLACE VIEW cells AS SELECT {cell} AS cell FROM {relation}")
    numbers, counts, spellings, out_of, plain = database.execute(sql.text("values.sql")).fetchnumpy().values()
    given, numbers, counts = (
        ~np.ma.getmaskarray(np.asanyarray(numbers)),
        np.ma.filled(numbers, np.nan),
        np.asarray(counts),
    )
    readable, unreadable = ~np.isnan(numbers), np.isnan(numbers) & given
    text, tops = next(iter(spellings[unreadable]), ""), tuple(np.unique(np.ma.compressed(out_of)).tolist())
    return Values(numbers[readable], counts[readable], int(counts[unreadable].sum()), text.strip(), tops, all(plain))


def constancy(
    database: DuckDBPyConnection, table: Table, key: str, header: str, blanks: bool = False
) -> tuple[float, int]:
    """Of the keys with several rows, the share that keep one value in `header`; and how many there are.

    With `blanks`, a blank is a value too.
    """
    value = f"coalesce({table.column(header)}, '')" if blanks else table.column(header)
    database.execute(
        f"CREATE OR REPLACE VIEW keyed AS SELECT {table.column(key)} AS key, "
        f"{value} AS value FROM {table.name} WHERE key IS NOT NULL"
    )
    every = 1 + len(database.table(table.name)) // 50_000
    [(share, groups)] = database.execute(sql.text("constancy.sql"), {"every": every}).fetchall()
    return share if groups else 1.0, groups
