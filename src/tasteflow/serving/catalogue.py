"""Between the text IDs that users know and the dense ones that models do."""

import warnings
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tasteflow.errors import InputError, InputWarning, nearest, quoted, unknown
from tasteflow.kernels.arrays import Ints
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

    def exact(self, texts: Iterable[str]) -> Ints:
        return np.fromiter(map(self._dense.get, texts, repeat(UNKNOWN)), np.int64)

    def get_all(self, values: Iterable[object]) -> Ints:
        return self.exact(map(as_id, values))

    def find(self, value: object, advice: str = "") -> int:
        if (dense := self.get(value)) == UNKNOWN:
            raise unknown(self.kind, as_id(value), self.known(), advice)
        return dense

    def known(self) -> list[str]:
        """What a mistyped one may have meant."""
        return self.texts

    def warn_unknown(self, given: Sequence[object], dense: Ints, consequence: str) -> None:
        missing = np.flatnonzero(dense == UNKNOWN)
        if len(missing):
            first = as_id(given[missing[0]])
            matches = nearest(first, self.known()) if first else []
            hint = f" (nearest: {quoted(matches)})" if matches else ""
            count = f"{len(missing):,} of {len(given):,}"
            warnings.warn(
                f"{count} {self.kind}s are unknown and {consequence}, such as {first!r}{hint}.", InputWarning, 2
            )


class Items(Ids):
    """Found by ID, or else by name in any letter case."""

    def __init__(self, rows: Contents, catalogue: Contents) -> None:
        super().__init__("item", rows)
        self._catalogue = catalogue

    @cached_property
    def names(self) -> NDArray[Any]:
        """None for an item without one."""
        return np.array(self._catalogue.json("names"), object)

    @cached_property
    def attributes(self) -> dict[str, list[str | None]]:
        attributes: dict[str, list[str | None]] = self._catalogue.json("attributes")
        return attributes

    @cached_property
    def _by_name(self) -> dict[str, list[int]]:
        by_name: dict[str, list[int]] = {}
        for dense, name in enumerate(self.names):
            if name:
                by_name.setdefault(name.casefold(), []).append(dense)
        return by_name

    def get(self, value: object) -> int:
        dense = super().get(value)
        return self._named(as_id(value)) if dense == UNKNOWN else dense

    def get_all(self, values: Iterable[object]) -> Ints:
        given = list(values)
        dense = super().get_all(given)
        for place in np.flatnonzero(dense == UNKNOWN):
            dense[place] = self._named(as_id(given[place]))
        return dense

    def known(self) -> list[str]:
        return [*self.texts, *filter(None, self.names)]

    def _named(self, name: str) -> int:
        # An ID that is new to this version must not be taken for the film "1917".
        found = [] if name.isdigit() and self.texts[0].isdigit() else self._by_name.get(name.casefold(), [])
        if len(found) > 1:
            counts = self._rows.array("counts")
            shown = [
                f"{self.texts[dense]} ({counts[dense]:,} ratings)"
                for dense in sorted(found, key=lambda dense: -counts[dense])[:10]
            ]
            raise InputError(f"{len(found)} items are named {name!r}. Give one of their IDs: {', '.join(shown)}.")
        return found[0] if found else UNKNOWN
