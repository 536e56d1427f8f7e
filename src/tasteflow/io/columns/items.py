"""What is known about each item, from the ratings file or from a file of items."""

from collections.abc import Collection, Sequence

from duckdb import DuckDBPyConnection

from tasteflow import sql
from tasteflow.config.schema import ColumnConfig
from tasteflow.errors import InputError, quoted
from tasteflow.io.columns.cells import id_expression
from tasteflow.io.columns.names import attribute_name, candidates, words
from tasteflow.io.columns.roles import Headers, Roles
from tasteflow.io.columns.values import CONSTANT, constancy
from tasteflow.io.formats import movielens
from tasteflow.io.formats.table import Table

_MOST_ATTRIBUTES = 64

Descriptions = dict[str, dict[str, str]]
"""By attribute, then by item ID. The item's name is the attribute "name"."""


def items_in_ratings(
    database: DuckDBPyConnection, table: Table, roles: Roles, item_id: str
) -> tuple[Descriptions, list[str]]:
    """The name, and every column with no role whose value belongs to the item; and the columns that are left."""
    used = {roles.user, roles.item, roles.rating, roles.time, roles.name, roles.count, *roles.aspects}
    spare = [header for header in table.headers if header not in used]
    equal_ratings = candidates("rating", spare) * roles.are_events
    possible = [header for header in spare * table.has_header if header not in equal_ratings][:_MOST_ATTRIBUTES]
    attributes = [header for header in possible if constancy(database, table, roles.item, header)[0] >= CONSTANT]
    unused = [header for header in spare if header and header not in attributes]
    return _describe(database, table, roles.item, item_id, roles.name, attributes), unused


def read_items(
    database: DuckDBPyConnection, table: Table, known: Collection[str], key_col: str | None, name_col: str | None
) -> tuple[set[str], Descriptions]:
    """With the file's IDs. Of the columns named like a key, the one that holds most of the `known` IDs is it."""
    headers = Headers(table, ColumnConfig(item_col=key_col, name_col=name_col))
    named = headers.could_be("name") or ([] if table.has_header else table.headers[1:2])
    if len(named) > 1:
        raise InputError(f"In {table.label}, the name could be any of {quoted(named)}. Choose with --items-name-col.")
    plain = [header for header in table.headers if words(header) in (["id"], ["key"], ["code"])]
    keys = headers.could_be("item") + ([] if key_col else plain + named + table.headers[:1] * (not table.has_header))
    if not keys:
        raise InputError(
            f"Cannot tell which column of {table.label} holds the item's ID. Name it with --items-key-col."
        )
    readers = {key: id_expression(database, table.name, table.column(key), key) for key in keys}
    ids = {
        key: {each for (each,) in database.sql(f"SELECT {cell} FROM {table.name}").fetchall() if each}
        for key, cell in readers.items()
    }
    key, name = max(keys, key=lambda key: len(ids[key].intersection(known))), next(iter(named), None)
    others = [header for header in table.headers if header not in (key, name)][:_MOST_ATTRIBUTES]
    described = _describe(database, table, key, readers[key], name, others)
    flags = {genre: described.pop(attribute_name(genre)) for genre in movielens.GENRES * (table.label == "u.item")}
    if flags:
        items = described["name"]
        described["genres"] = {
            item: "|".join(genre for genre in flags if flags[genre].get(item) == "1") for item in items
        }
    return ids[key], described


def _describe(
    database: DuckDBPyConnection, table: Table, key: str, id_reader: str, name: str | None, others: Sequence[str]
) -> Descriptions:
    headers = {attribute_name(header): header for header in others if attribute_name(header) not in ("", "name")}
    headers |= {"name": name} if name else {}
    if not headers:
        return {}
    columns = ", ".join(f"{table.column(header)} AS a{index}" for index, header in enumerate(headers.values()))
    # The ID is tidied after the grouping, on far fewer rows.
    combinations = f"SELECT {table.column(key)} AS id, {columns}, count(*) AS count FROM {table.name} GROUP BY ALL"
    item_id = id_reader.replace(table.column(key), "id")
    database.execute(
        f"CREATE OR REPLACE VIEW described AS SELECT {item_id} AS item_id, * EXCLUDE (id) FROM ({combinations})"
    )
    found = database.execute(sql.text("descriptions.sql")).fetchnumpy()
    descriptions: Descriptions = {}
    for index, attribute in enumerate(headers):
        own = found["source_column"] == f"a{index}"
        descriptions[attribute] = dict(zip(found["item_id"][own], found["value"][own], strict=True))
    return descriptions
