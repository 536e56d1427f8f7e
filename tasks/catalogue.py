"""Catalogue: the items' names, attributes and features, and what users saw but did not rate.

It is apart from the ratings, so that a change to these retrains only the models that use the features.
"""

import re
from pathlib import Path

import numpy as np

from tasteflow.data.features import ItemFeatures
from tasteflow.data.histories import Histories
from tasteflow.store.artifacts import Artifact, Facts
from tasteflow.store.contents import save_arrays
from tasteflow.store.files import save_json
from tasteflow.tasks.runtime.stage import Stage


@Stage
def catalogue(out: Path, ingested: Artifact, described: Artifact, ids: Artifact) -> Facts:
    items, values, content = ids.open().json("items"), described.open().json("described"), out / "content"
    names = list(map(values.pop("name", {}).get, items))
    attributes = {name: [_plain(each.get(item)) for item in items] for name, each in sorted(values.items())}
    save_arrays(content / "seen", _seen(ingested.open().json("seen"), ids.open().json("users"), items).arrays())
    save_arrays(content / "features", ItemFeatures.of(attributes | {"name": names}, len(items)).arrays())
    save_json(content / "names.json", names)
    save_json(content / "attributes.json", attributes)
    return {}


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
