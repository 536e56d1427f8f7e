"""Which spare columns of a table of reviews are aspects."""

from collections.abc import Callable, Sequence

from duckdb import DuckDBPyConnection

from tasteflow.io.columns import names
from tasteflow.io.columns.values import CONSTANT, Values, constancy
from tasteflow.io.formats.table import Table

_LEAST_GROUPS = 20
_LEAST_CORRELATION, _LEAST_T = 0.2, 3.0


def find_aspects(
    database: DuckDBPyConnection,
    table: Table,
    spare: Sequence[str],
    keys: tuple[str, str],
    rating: str | None,
    values_of: Callable[[str], Values],
) -> list[str]:
    """Numbers that are named like an aspect, or that move with the overall rating on its scale.

    `keys` are the item and the user. With no overall rating, a `value` that stands alone may be money.
    """

    def is_aspect(header: str) -> bool:
        first = f"(SELECT {table.column(header)} AS cell FROM {table.name} WHERE cell <> '' LIMIT 2000)"
        [(unreadable,)] = database.sql(f"SELECT count(*) FROM {first} WHERE isnan(as_rating(cell))").fetchall()
        if unreadable > 1_000 or not (column := values_of(header)).numeric or column.share_within(-100, 100) < 0.95:
            return False
        plainly = names.sounds_like_aspect(header)
        if plainly and (not rating or column.out_of or not names.has_other_meanings(header)):
            return True
        if not rating or not values_of(rating).total or not (column.out_of or _on_scale(column, values_of(rating))):
            return False
        if plainly:
            return True
        # A column like an ABV or an age group describes the item or the user, and not the review.
        described = (constancy(database, table, key, header) for key in keys)
        return (names.has_rating_word(header) or _moves_with(database, table, header, rating)) and not any(
            share >= CONSTANT and groups >= _LEAST_GROUPS for share, groups in described
        )

    aspects = [header for header in spare if names.may_be_aspect(header) and is_aspect(header)]
    return aspects if rating or len(aspects) > 1 else [each for each in aspects if not names.has_other_meanings(each)]


def _on_scale(column: Values, overall: Values) -> bool:
    scale, rated = overall.scale(), column.without([0])
    fits = rated.total and rated.share_within(min(scale.low, 1), scale.highest_possible) >= 0.95
    return bool(fits and column.numbers[-1] >= (min(scale.low, 1) + scale.high) / 2)


def _moves_with(database: DuckDBPyConnection, table: Table, header: str, rating: str) -> bool:
    """More than a little, and beyond chance. A zero may mean unrated, so it is tried with those and without."""
    read = f"SELECT as_rating({table.column(header)}) AS a, as_rating({table.column(rating)}) AS b FROM {table.name}"
    pairs = f"{read} WHERE isfinite(a + b)"
    for only in ("true", "a <> 0 AND b <> 0"):
        [(r, n)] = database.sql(f"SELECT corr(a, b), count(*) FROM ({pairs}) WHERE {only}").fetchall()
        if r and r >= _LEAST_CORRELATION and r * r * (n - 2) > _LEAST_T**2 * (1 - r * r + 1e-9):
            return True
    return False
