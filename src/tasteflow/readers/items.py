"""What is known about each item, from the ratings file or from a file of items."""

from collections.abc import Sequence

from duckdb import DuckDBPyConnection

from tasteflow import sql
from tasteflow.config import ColumnConfig
from tasteflow.readers.names import attribute_name
from tasteflow.readers.roles import Headers, Roles
from tasteflow.readers.table import Table

_STEADY = 0.9
"""The share of items that must keep one value. Some get renamed or reclassified."""

Descriptions = dict[str, dict[str, str]]
"""By attribute, then by item ID. The item's name is the attribute "name"."""


def items_in_ratings(database: DuckDBPyConnection, table: Table, roles: Roles) -> Descriptions:
    """The name, and every column with no role whose value belongs to the item, not to the review."""
    used = {roles.user, roles.item, roles.rating, roles.time, roles.name, *roles.aspects}
    spare = [header for header in table.headers if header not in used]
    if spare:
        _view(database, table, roles.item, spare)
        [steadiness] = database.execute(sql.text("steady.sql")).fetchall()
        spare = [header for header, share in zip(spare, steadiness, strict=True) if share is None or share >= _STEADY]
    return _describe(database, table, roles.item, roles.name, spare)


def read_items(database: DuckDBPyConnection, table: Table) -> Descriptions:
    headers = Headers(table, ColumnConfig())
    key = "id" if "id" in table.headers else headers.required("item")
    name = headers.optional("name")
    return _describe(database, table, key, name, [header for header in table.headers if header not in (key, name)])


def _describe(
    database: DuckDBPyConnection, table: Table, key: str, name: str | None, others: Sequence[str]
) -> Descriptions:
    headers = {attribute_name(header): header for header in others if attribute_name(header) not in ("", "name")}
    headers |= {"name": name} if name else {}
    if not headers:
        return {}
    _view(database, table, key, list(headers.values()))
    found = database.execute(sql.text("descriptions.sql")).fetchnumpy()
    descriptions: Descriptions = {}
    for index, attribute in enumerate(headers):
        own = found["source_column"] == f"a{index}"
        descriptions[attribute] = dict(zip(found["item_id"][own], found["value"][own], strict=True))
    return descriptions


def _view(database: DuckDBPyConnection, table: Table, key: str, headers: Sequence[str]) -> None:
    columns = [f"{table.column(header)} AS a{index}" for index, header in enumerate(headers)]
    database.execute(
        f"CREATE OR REPLACE VIEW described AS SELECT as_text({table.column(key)}) AS item_id, "
        f"{', '.join(columns)} FROM {table.name}"
    )
