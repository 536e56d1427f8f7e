"""Catalogue: the items' names and attributes. It is apart from the ratings, so that a new name retrains nothing."""

import re
from pathlib import Path

from tasteflow.tasks.stage import Stage

from tasteflow.errors import InputError
from tasteflow.readers.sources import Source
from tasteflow.readers.table import load_tables
from tasteflow.store.artifacts import Artifact, Facts, save_json


@Stage
def catalogue(out: Path, ingested: Artifact, ids: Artifact, items_file: Source | None) -> Facts:
    items = ids.open().json("items")
    described = ingested.open().json("items")
    if items_file:
        from tasteflow.tasks.database import database_beside

        from tasteflow.readers.items import read_items

        with database_beside(out) as (database, scratch):
            listed = read_items(database, load_tables(database, items_file.files, "source", scratch))
        items_file.require_unchanged()
        if all(values.keys().isdisjoint(items) for values in listed.values()):
            raise InputError(
                f"No item in {items_file.files[0].name} is in the ratings, which have IDs like {items[0]!r}."
            )
        for attribute, values in listed.items():
            described[attribute] = described.get(attribute, {}) | values
    names = described.pop("name", {})
    save_json(out / "names.json", [names.get(item) for item in items])
    save_json(
        out / "attributes.json",
        {name: [_plain(values.get(item)) for item in items] for name, values in described.items()},
    )
    return {}


def _plain(value: str | None) -> str | None:
    """5.0 is 5, as one format writes the one and another the other."""
    return re.sub(r"^(-?\d+)\.0+$", r"\1", value) if value and value[-1] == "0" else value
