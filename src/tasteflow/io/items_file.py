"""An items file, joined to what the ratings say about their items."""

import re
from pathlib import Path

from duckdb import DuckDBPyConnection

from tasteflow.errors import InputError, advising
from tasteflow.io.columns.items import Descriptions, read_items
from tasteflow.io.formats.loading import load_tables
from tasteflow.io.sources.fetching import ItemsFile

_MOST_CONTRADICTED = 0.2


def join_items(
    database: DuckDBPyConnection, scratch: Path, file: ItemsFile, items: set[str], described: Descriptions
) -> tuple[set[str], list[str]]:
    """Adds what the file says to what is `described` of the rated `items`. Returns its IDs, and notes."""
    with advising(item_col="items-key-col", name_col="items-name-col"):
        table = load_tables(database, file.source.files, scratch, "items", partitions=file.source.partitions)
        ids, listed = read_items(database, table, items, file.key_col, file.name_col)
    joined = ids & items
    if not joined:
        raise InputError(
            f"No item in {table.label} is in the ratings, which have IDs like {min(items)!r}. "
            "Name its ID column with --items-key-col."
        )
    ours, theirs = described.get("name", {}), listed.get("name", {})
    both = sorted(ours.keys() & theirs.keys())
    differing = [item for item in both if not _same_name(ours[item], theirs[item])]
    if len(differing) > _MOST_CONTRADICTED * len(both):
        raise InputError(
            f"{table.label} contradicts the ratings on {len(differing):,} of {len(both):,} names, so its IDs are not "
            f"theirs: {differing[0]!r} is {theirs[differing[0]]!r} there and {ours[differing[0]]!r} in the ratings."
        )
    add_descriptions(described, listed)
    notes = [f"{table.label} describes {len(joined):,} of the {len(items):,} items ({len(joined) / len(items):.0%})."]
    if new := len(ids) - len(joined):
        notes[0] += f" It adds {new:,} new {'items' if new > 1 else 'item'} that nobody has tried."
    if table.malformed:
        first = table.malformed[0]
        notes.append(f"{len(table.malformed):,} of its rows were not used; line {first.line:,} has {first.reason}.")
    return ids, notes


def add_descriptions(described: Descriptions, more: Descriptions) -> None:
    for attribute, values in more.items():
        described[attribute] = described.get(attribute, {}) | values


def _same_name(one: str, other: str) -> bool:
    """One may add a year or a maker, or move "The" to the end."""
    first, second = (set(re.findall(r"\w+", name.casefold())) for name in (one, other))
    return first <= second or second <= first
