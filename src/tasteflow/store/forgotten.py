"""The users who were forgotten, known only by a keyed hash of their IDs."""

import hmac
import json
import secrets
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from unicodedata import normalize

from tasteflow.errors import InputError
from tasteflow.store.files import replacing
from tasteflow.store.versions import Store


@dataclass(frozen=True)
class Forgotten:
    key: str = ""
    hashes: list[str] = field(default_factory=list)

    @classmethod
    def read(cls, store: Store) -> "Forgotten":
        try:
            return cls(**json.loads(store.forgotten_file.read_bytes()))
        except FileNotFoundError:
            return cls()
        except (ValueError, TypeError):
            raise InputError(
                f"{store.forgotten_file} is damaged. Restore it, or delete it and forget those users again."
            ) from None

    def save(self, store: Store) -> None:
        with replacing(store.forgotten_file) as draft:
            draft.touch(0o660)  # with the key, anyone could test a guess at an ID
            draft.write_text(json.dumps(asdict(self)), encoding="utf-8")

    def __bool__(self) -> bool:
        return bool(self.hashes)

    def among(self, users: Iterable[str]) -> list[str]:
        known = set(self.hashes)
        return [user for user in users if not known.isdisjoint(map(self._hash, spellings(user)))]

    def adding(self, users: Iterable[str]) -> "Forgotten":
        keyed = Forgotten(self.key or secrets.token_hex(32))
        return Forgotten(keyed.key, sorted({*self.hashes, *map(keyed._hash, users)}))

    def without(self, users: Iterable[str]) -> "Forgotten":
        return Forgotten(
            self.key, sorted({*self.hashes} - {self._hash(each) for user in users for each in spellings(user)})
        )

    def _hash(self, user: str) -> str:
        return hmac.digest(self.key.encode(), user.encode(), "sha256").hex()


def spellings(user: str) -> set[str]:
    """Stores of formats 1 and 2 may hold an accent as two characters."""
    return {user} if user.isascii() else {user, normalize("NFC", user), normalize("NFD", user)}


def last_forgetting(store: Store) -> int | None:
    """Changes whenever someone is forgotten, and costs a query next to nothing."""
    try:
        return store.forgotten_file.stat().st_mtime_ns
    except FileNotFoundError:
        return None
