"""What is known about each item, from the ratings file or from a file of items."""

from collections.abc import Mapping

from duckdb import DuckDBPyConnection

from tasteflow import sql
from tasteflow.config import ColumnConfig
from tasteflow.readers.roles import Headers
from tasteflow.readers.table import Table

Descriptions = dict[str, dict[str, str]]
"""By attribute, then by item ID. The item's name is the attribute "name"."""


def describe_items(
    database: DuckDBPyConnection, table: Table, key: str, attributes: Mapping[str, str]
) -> Descriptions:
    """`attributes` gives the header for each attribute."""
    if not attributes:
        return {}
    by_column = {f"a{index}": attribute for index, attribute in enumerate(attributes)}
    columns = [
        f"{table.column(attributes[attribute])} AS {column}" for column, attribute in by_column.items()
    ]
    database.execute(
        f"CREATE OR REPLACE VIEW described AS SELECT as_text({table.column(key)}) AS item_id, "
        f"{', '.join(columns)} FROM {table.name}"
    )
    descriptions: Descriptions = {attribute: {} for attribute in attributes}
    for item, column, value in database.execute(sql.text("descriptions.sql")).fetchall():
        descriptions[by_column[column]][item] = value
    return descriptions


def read_items(database: DuckDBPyConnection, table: Table) -> Descriptions:
    database.execute(sql.text("cells.sql"))
    headers = Headers(table, ColumnConfig())
    key = "id" if "id" in table.headers else headers.required("item")
    return describe_items(database, table, key, {"name": headers.required("name")})
