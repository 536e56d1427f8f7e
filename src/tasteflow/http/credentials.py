"""The token, links that sign a browser in once, and the sessions that they start."""

import hashlib
import hmac
import os
import secrets
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from tasteflow.errors import InputError
from tasteflow.folders import private_folders
from tasteflow.store.locks import lock
from tasteflow.store.versions import Store

LINK_SECONDS = 3_600
SESSION_SECONDS = 7 * 86_400


@dataclass(frozen=True)
class Credentials:
    store: Store
    token: str = field(repr=False)

    @classmethod
    def of(cls, store: Store, token: str | None = None) -> Credentials:
        """With no token of the user's own, the one that is kept for this store. It is made on first use."""
        if token:
            return cls(store, token)
        for folder in _folders(store):
            with suppress(OSError):
                if kept := (folder / "token").read_text().strip():
                    return cls(store, kept)
        with lock(file := _writable_folder(store) / "token"):
            file.chmod(0o600)
            if not file.read_text().strip():
                file.write_text(secrets.token_urlsafe(32))
            return cls(store, file.read_text().strip())

    def is_token(self, given: str) -> bool:
        return hmac.compare_digest(given.encode(), self.token.encode())

    def new_code(self) -> str:
        """For a link. It is a file, so that any process can make one and only one worker can take it."""
        code, folder = secrets.token_urlsafe(24), _writable_folder(self.store)
        for file in folder.glob("link-*"):
            with suppress(FileNotFoundError):
                if time.time() - file.stat().st_mtime > LINK_SECONDS:
                    file.unlink()
        (folder / self._link_name(code)).touch(0o600)
        return code

    def redeem(self, code: str) -> bool:
        for folder in _folders(self.store):
            with suppress(OSError):
                made = (file := folder / self._link_name(code)).stat().st_mtime
                file.unlink()
                return time.time() - made <= LINK_SECONDS
        return False

    @property
    def cookie_name(self) -> str:
        """Browsers share cookies between a host's ports, so each token has its own."""
        return f"tasteflow-{self._signed('cookie')[:8]}"

    def new_session(self) -> str:
        ends = int(time.time()) + SESSION_SECONDS
        return f"{ends}.{self._signed(f'session {ends}')}"

    def is_session(self, given: str) -> bool:
        ends, _, signature = given.partition(".")
        genuine = hmac.compare_digest(signature.encode(), self._signed(f"session {ends}").encode())
        return genuine and time.time() < int(ends)

    def _link_name(self, code: str) -> str:
        return f"link-{self._signed(f'link {code}')}"

    def _signed(self, text: str) -> str:
        return hmac.digest(self.token.encode(), text.encode(), "sha256").hex()


def _folders(store: Store) -> Iterator[Path]:
    """This user's own: in the store, and then elsewhere for one that cannot be written to."""

    def places() -> Iterator[Path]:
        yield store.root / "serve"
        name = hashlib.sha256(os.fsencode(store.root.resolve())).hexdigest()[:16]
        yield from (folder / name for folder in private_folders("tokens", "state"))

    for folder in places():
        with suppress(OSError):
            folder.mkdir(0o700, exist_ok=True)
            if (status := folder.lstat()).st_uid == os.geteuid():
                if status.st_mode & 0o077:  # `chmod -R` on a store opens it with the rest
                    folder.chmod(status.st_mode & 0o700)
                yield folder


def _writable_folder(store: Store) -> Path:
    for folder in _folders(store):
        if os.access(folder, os.W_OK):
            return folder
    raise InputError("There is nowhere to keep the token: the store, the home and the temporary folder are read-only.")
