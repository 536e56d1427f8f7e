"""Describe: what the sources and the items file say about each item, and which items that file has."""

from collections.abc import Sequence
from pathlib import Path

from tasteflow.errors import InputError
from tasteflow.io.sources.fetching import ItemsFile
from tasteflow.store.artifacts import Artifact, Facts
from tasteflow.store.files import save_json
from tasteflow.tasks.runtime.stage import SourceStage


@SourceStage
def describe(out: Path, ingested: Sequence[Artifact], file: ItemsFile | None) -> Facts:
    """The IDs are a part of their own, so that a changed attribute leaves the dense IDs alone."""
    from tasteflow.io.columns.items import Descriptions
    from tasteflow.io.items_file import add_descriptions, join_items
    from tasteflow.tasks.runtime.database import attach_parquet, database_beside

    described, catalogued, notes = Descriptions(), set[str](), list[str]()
    for each in reversed(ingested):
        add_descriptions(described, each.open().json("items"))
    if file:
        with database_beside(out) as (database, scratch):
            attach_parquet(database, "ratings", *(each.path / "ratings.parquet" for each in ingested))
            rated = set(database.sql("SELECT DISTINCT item_id FROM ratings").fetchnumpy()["item_id"])
            try:
                catalogued, notes = join_items(database, scratch, file, rated, described)
            except InputError as error:
                if file.required:
                    raise
                notes = [f"The titles beside the ratings were not used. {error}"]
        file.source.require_unchanged()
    (out / "ids").mkdir()
    save_json(out / "ids" / "items.json", sorted(catalogued))
    save_json(out / "described.json", described)
    return {"notes": notes}
