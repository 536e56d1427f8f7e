"""The users who were forgotten, known only by a keyed hash of their IDs."""

import hmac
import json
import secrets
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from unicodedata import normalize

from tasteflow.errors import InputError
from tasteflow.store.files import UNREADABLE, as_json
from tasteflow.store.versions import Store

_FILE = "forgotten.json"


@dataclass(frozen=True)
class Forgotten:
    key: str = ""
    hashes: list[str] = field(default_factory=list)

    @classmethod
    def read(cls, store: Store) -> Forgotten:
        try:
            stored = json.loads(store.place.read(_FILE))
            return cls(stored["key"], stored["hashes"])
        except FileNotFoundError:
            return cls()
        except UNREADABLE:
            raise InputError(
                f"{store.address}/{_FILE} is damaged. Restore it, or delete it and forget those users again."
            ) from None

    def save(self, store: Store) -> None:
        """Every save differs, which tells readers to look afresh. With the key, anyone could test a guess at an ID."""
        store.place.write(_FILE, as_json(asdict(self) | {"saved": secrets.token_hex(8)}), private=True)

    def __bool__(self) -> bool:
        return bool(self.hashes)

    def among(self, users: Iterable[str]) -> list[str]:
        known = set(self.hashes)
        return [user for user in users if not known.isdisjoint(map(self._hash, spellings(user)))]

    def adding(self, users: Iterable[str]) -> Forgotten:
        keyed = Forgotten(self.key or secrets.token_hex(32))
        return Forgotten(keyed.key, sorted({*self.hashes, *map(keyed._hash, users)}))

    def without(self, users: Iterable[str]) -> Forgotten:
        return Forgotten(
            self.key, sorted({*self.hashes} - {self._hash(each) for user in users for each in spellings(user)})
        )

    def _hash(self, user: str) -> str:
        return hmac.digest(self.key.encode(), user.encode(), "sha256").hex()


def spellings(user: str) -> set[str]:
    """Stores of formats 1 and 2 may hold an accent as two characters."""
    return {user} if user.isascii() else {user, normalize("NFC", user), normalize("NFD", user)}


def last_forgetting(store: Store) -> object:
    """Changes whenever someone is forgotten, and costs a query next to nothing."""
    return store.place.changed(_FILE)
