"""Catalogue: the items' names and attributes, and what users saw but did not rate.

It is apart from the ratings, so that a change to these retrains nothing.
"""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tasteflow.data.histories import Histories
from tasteflow.errors import InputError
from tasteflow.io.sources.fetching import Source
from tasteflow.store.artifacts import Artifact, Facts, save_arrays, save_json
from tasteflow.tasks.runtime.stage import Stage

_MOST_CONTRADICTED = 0.2


@dataclass(frozen=True)
class ItemsFile:
    source: Source
    key_col: str | None = None
    name_col: str | None = None
    required: bool = True
    """False for one that merely lies beside the ratings."""


@Stage
def catalogue(out: Path, ingested: Artifact, ids: Artifact, items_file: ItemsFile | None) -> Facts:
    items, described, notes = ids.open().json("items"), ingested.open().json("items"), []
    if items_file:
        try:
            notes = _join(out, items_file, items, described)
        except InputError as error:
            if items_file.required:
                raise
            notes = [f"The titles beside the ratings were not used. {error}"]
    names, content = described.pop("name", {}), out / "content"
    save_arrays(content / "seen", _seen(ingested.open().json("seen"), ids.open().json("users"), items).arrays())
    save_json(content / "names.json", [names.get(item) for item in items])
    attributes = {name: [_plain(values.get(item)) for item in items] for name, values in sorted(described.items())}
    save_json(content / "attributes.json", attributes)
    return {"notes": notes}


def _join(out: Path, file: ItemsFile, items: list[str], described: dict[str, dict[str, str]]) -> list[str]:
    """Adds the file's values to `described`. Returns notes for the summary."""
    from tasteflow.io.columns.items import read_items
    from tasteflow.io.formats.loading import load_tables
    from tasteflow.tasks.runtime.database import database_beside

    with database_beside(out) as (database, scratch):
        table = load_tables(database, file.source.files, scratch, "items")
        listed = read_items(database, table, items, file.key_col, file.name_col)
    file.source.require_unchanged()
    joined = {item for values in listed.values() for item in values}.intersection(items)
    if not joined:
        raise InputError(
            f"No item in {table.label} is in the ratings, which have IDs like {items[0]!r}. "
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
    for attribute, values in listed.items():
        described[attribute] = described.get(attribute, {}) | values
    notes = [f"{table.label} describes {len(joined):,} of the {len(items):,} items ({len(joined) / len(items):.0%})."]
    if table.malformed:
        first = table.malformed[0]
        notes.append(f"{len(table.malformed):,} of its rows were not used; line {first.line:,} has {first.reason}.")
    return notes


def _same_name(one: str, other: str) -> bool:
    """One may add a year or a maker, or move "The" to the end."""
    first, second = (set(re.findall(r"\w+", name.casefold())) for name in (one, other))
    return first <= second or second <= first


def _seen(pairs: list[list[str]], users: list[str], items: list[str]) -> Histories:
    user_ids, item_ids = ({text: dense for dense, text in enumerate(ids)} if pairs else {} for ids in (users, items))
    keys = [user_ids[user] << 32 | item_ids[item] for user, item in pairs if user in user_ids and item in item_ids]
    return Histories.from_keys(np.array(sorted(keys), np.int64), None, len(users))


def _plain(value: str | None) -> str | None:
    """5.0 and 5,0 are 5, as formats differ in that."""
    number = re.fullmatch(r"(-?\d+)[.,](\d*?)0*", value) if value else None
    return (
        value if number is None or re.fullmatch(r"-?\d+,\d{3}", number[0]) else f"{number[1]}.{number[2]}".rstrip(".")
    )
