"""Results as rows, and as Arrow tables."""

from typing import TYPE_CHECKING, Any

from tasteflow.arrays import Arrays

if TYPE_CHECKING:
    import pyarrow as pa


def rows_of(columns: Arrays) -> list[dict[str, Any]]:
    """With None for NaN, as JSON needs."""
    cells = [[None if cell != cell else cell for cell in values.tolist()] for values in columns.values()]
    return [dict(zip(columns, row, strict=True)) for row in zip(*cells, strict=True)]


def as_table(columns: Arrays) -> "pa.Table":
    import pyarrow as pa

    return pa.table(
        {
            name: pa.array(values, pa.string() if values.dtype == object else None, from_pandas=True)
            for name, values in columns.items()
        }
    )
