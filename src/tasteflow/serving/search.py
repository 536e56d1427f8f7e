"""Finding items and users by part of a name, as someone types it."""

import re

import numpy as np

from tasteflow.kernels.arrays import Ints, Mask
from tasteflow.serving.answers import Rows
from tasteflow.serving.version import Version
from tasteflow.text import name_key


def search_items(version: Version, text: str, n: int) -> Ints:
    return _matches(version.cached(_item_keys), version.items.get_id(text), version.counts, text)[:n]


def search_users(version: Version, text: str, n: int, hidden: Mask) -> Ints:
    found = _matches(version.cached(_user_keys), version.users.get_id(text), version.rated.lengths, text)
    return found[~hidden[found]][:n]


def describe_items(version: Version, dense: Ints) -> Rows:
    items = version.items
    return [
        {
            "item": items.texts[each],
            "name": items.names[each],
            "count": int(version.counts[each]),
            "attributes": {name: cells[each] for name, cells in items.attributes.items() if cells[each] is not None},
        }
        for each in dense.tolist()
    ]


def _item_keys(version: Version) -> list[str]:
    return [f" {_words(name or text)} " for name, text in zip(version.items.names, version.items.texts, strict=True)]


def _user_keys(version: Version) -> list[str]:
    return [f" {_words(text)} " for text in version.users.texts]


def _words(text: str) -> str:
    """Less its punctuation, so that "wars" is a word of "Star Wars: A New Hope", and "boris" finds "B.O.R.I.S."."""
    key = name_key(text)
    return " ".join(re.findall(r"\w+", key.replace(".", ""))) or key


def _matches(keys: list[str], by_id: int, counts: Ints, text: str) -> Ints:
    """Those that hold every word. First the one with that ID, then that very name, then those with the words whole,
    and then with words that start so. Among equals, the most rated."""
    wanted, found = _words(text), list(range(len(keys)))
    words = set(wanted.split())
    for word in words:
        found = [at for at in found if word in keys[at]]
    found += [by_id] * (by_id >= 0 and by_id not in found)
    whole, starts = [f" {word} " for word in words], [f" {word}" for word in words]

    def grade(at: int) -> int:
        if at == by_id or keys[at][1:-1] == wanted:
            return int(at != by_id)
        return 2 + sum(any(each not in keys[at] for each in parts) for parts in (whole, starts))

    dense = np.array(found, np.int64)
    return dense[np.lexsort((-counts[dense].astype(np.int64), np.fromiter(map(grade, found), np.int8)))]
