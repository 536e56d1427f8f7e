"""Between the text IDs that users know and the dense ones that models do."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tasteflow.errors import InputError, nearest, quoted, unknown, warn
from tasteflow.kernels.arrays import Ints
from tasteflow.kernels.lazy import lazy_property
from tasteflow.store.contents import Contents
from tasteflow.text import as_id, as_seen, name_key

UNKNOWN = -1
_EXTRAS = (r"^$", r"^\d+: ", r"^\d+: |\(\d{4}\)$", r"(?i)^(\d+: )?(the )?|(, the)? ?\(\d{4}\)$|, the$")


class Ids:
    def __init__(self, kind: str, rows: Contents) -> None:
        self.kind, self._rows = kind, rows
        self.suggests = True
        """Whether a message about an unknown one names the nearest, which takes as long as a hundred queries."""

    @lazy_property
    def texts(self) -> list[str]:
        """Sorted: a dense ID is a place in this list."""
        texts: list[str] = self._rows.json(f"ids/{self.kind}s")
        return texts

    @lazy_property
    def array(self) -> NDArray[Any]:
        return np.array(self.texts, object)

    @lazy_property
    def _dense(self) -> dict[str, int]:
        return {text: dense for dense, text in enumerate(self.texts)}

    def __len__(self) -> int:
        return len(self.texts)

    def get(self, value: object) -> int:
        text = as_id(value)
        return self._lookalike(text) if (dense := self.get_id(text)) == UNKNOWN else dense

    def get_id(self, text: str) -> int:
        """The one with that very ID."""
        place = bisect_left(self.texts, text)
        return place if place < len(self) and self.texts[place] == text else UNKNOWN

    def exact(self, texts: Iterable[str]) -> Ints:
        return np.fromiter(map(self._dense.get, texts, repeat(UNKNOWN)), np.int64)

    def get_all(self, values: Iterable[object]) -> Ints:
        texts = list(map(as_id, values))
        dense = self.exact(texts)
        dense[dense == UNKNOWN] = [self._lookalike(texts[place]) for place in np.flatnonzero(dense == UNKNOWN)]
        return dense

    @lazy_property
    def _by_look(self) -> dict[str, int]:
        return {as_seen(text): dense for dense, text in enumerate(self.texts) if not text.isascii()}

    def _lookalike(self, text: str) -> int:
        seen = as_seen(text)
        return self._by_look.get(seen, UNKNOWN if seen == text else self._dense.get(seen, UNKNOWN))

    def find(self, value: object, advice: str = "") -> int:
        if (dense := self.get(value)) == UNKNOWN:
            raise unknown(self.kind, as_id(value), self.known() if self.suggests else [], advice)
        return dense

    def known(self) -> list[str]:
        """What a mistyped one may have meant."""
        return self.texts

    def warn_unknown(self, given: Sequence[object], dense: Ints, consequence: str) -> None:
        missing = np.flatnonzero(dense == UNKNOWN)
        if len(missing):
            first = as_id(given[missing[0]])
            matches = nearest(first, self.known()) if first and self.suggests else []
            hint = f" (nearest: {quoted(matches)})" if matches else ""
            count = f"{len(missing):,} of {len(given):,}"
            warn(f"{count} {self.kind}s are unknown and {consequence}, such as {first[:200]!r}{hint}.")


class Items(Ids):
    """Found by ID, or else by name in any letter case."""

    def __init__(self, rows: Contents, catalogue: Contents) -> None:
        super().__init__("item", rows)
        self._catalogue = catalogue

    @lazy_property
    def names(self) -> NDArray[Any]:
        """None for an item without one."""
        return np.array(self._catalogue.json("names"), object)

    @lazy_property
    def attributes(self) -> dict[str, list[str | None]]:
        attributes: dict[str, list[str | None]] = self._catalogue.json("attributes")
        return attributes

    def _index(self, keys: Callable[[str], set[str]]) -> dict[str, list[int]]:
        """An item with no name has its ID for one, unless that is a code."""
        index: dict[str, list[int]] = {}
        for dense, (name, text) in enumerate(zip(self.names, self.texts, strict=True)):
            if name := name or (text if " " in as_seen(text) or text.isalpha() else ""):
                for key in keys(name):
                    index.setdefault(key, []).append(dense)
        return index

    @lazy_property
    def _by_exact_name(self) -> dict[str, list[int]]:
        return self._index(lambda name: {name.casefold()})

    @lazy_property
    def _by_loose_name(self) -> dict[str, list[int]]:
        """Also less a number before it, a year after it and its article, as in "1: Toy Story (1995)"."""
        return self._index(lambda name: {name_key(re.sub(extra, "", name)) for extra in _EXTRAS})

    def known(self) -> list[str]:
        return [*self.texts, *filter(None, self.names)]

    def _lookalike(self, name: str) -> int:
        if (dense := super()._lookalike(name)) != UNKNOWN:
            return dense
        # An ID that is new to this version must not be taken for the film "1917".
        if name.isdigit() and self.texts[0].isdigit():
            return UNKNOWN
        found = self._by_exact_name.get(name.casefold()) or self._by_loose_name.get(name_key(name), [])
        if len(found) > 1:
            counts = self._rows.array("counts")
            shown = []
            for dense in sorted(found, key=lambda dense: -counts[dense])[:10]:
                full = f"{self.names[dense]}, " * ((self.names[dense] or name).casefold() != name.casefold())
                shown.append(f"{self.texts[dense]} ({full}{counts[dense]:,} ratings)")
            raise InputError(f"{len(found)} items are named {name!r}. Give one of their IDs: {', '.join(shown)}.")
        return found[0] if found else UNKNOWN
