"""Between the text IDs that users know and the dense ones that models do."""

from bisect import bisect_left
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tasteflow.arrays import Ints
from tasteflow.errors import unknown
from tasteflow.store.artifacts import Contents
from tasteflow.text import as_id

UNKNOWN = -1


class Ids:
    def __init__(self, kind: str, rows: Contents) -> None:
        self.kind, self._rows = kind, rows

    @cached_property
    def texts(self) -> list[str]:
        """Sorted: a dense ID is a place in this list."""
        texts: list[str] = self._rows.json(f"ids/{self.kind}s")
        return texts

    @cached_property
    def array(self) -> NDArray[Any]:
        return np.array(self.texts, object)

    @cached_property
    def _dense(self) -> dict[str, int]:
        return {text: dense for dense, text in enumerate(self.texts)}

    def __len__(self) -> int:
        return len(self.texts)

    def get(self, value: object) -> int:
        text = as_id(value)
        place = bisect_left(self.texts, text)
        return place if place < len(self) and self.texts[place] == text else UNKNOWN

    def get_all(self, values: Iterable[object]) -> Ints:
        dense = self._dense
        return np.fromiter((dense.get(as_id(value), UNKNOWN) for value in values), np.int64)

    def find(self, value: object) -> int:
        if (dense := self.get(value)) == UNKNOWN:
            raise unknown(self.kind, as_id(value), self.texts)
        return dense


class Items(Ids):
    def __init__(self, rows: Contents, catalogue: Contents) -> None:
        super().__init__("item", rows)
        self._catalogue = catalogue

    @cached_property
    def names(self) -> NDArray[Any]:
        """None for an item without one."""
        return np.array(self._catalogue.json("names"), object)
