"""The store's prefect/ folder, and the server's password in it. Whoever has that can run code as its owner."""

import os
import secrets
from pathlib import Path

from tasteflow.errors import InputError
from tasteflow.store.locks import lock

PASSWORD_VARIABLE = "PREFECT_SERVER_API_AUTH_STRING"


def is_ours(home: Path) -> bool:
    """In a store that a group shares, it is the folder of whoever ran first."""
    return not home.exists() or os.geteuid() in (0, home.stat().st_uid)


def require_ours(home: Path) -> None:
    if not is_ours(home):
        raise InputError(f"{home} is private to the user with ID {home.stat().st_uid}. Run this as that user.")


def make_private(home: Path) -> None:
    """Called at every use, because `chmod -R` on a store opens this folder with the rest."""
    home.mkdir(mode=0o700, exist_ok=True)
    require_ours(home)
    if home.stat().st_mode & 0o077:
        home.chmod(0o700)


def saved_errors(home: Path) -> Path:
    """Prefect saves each failed run's exception to a file. In ~/.prefect, nothing would ever delete it."""
    return home / "errors"


def delete_saved_errors(home: Path) -> None:
    """Nothing reads them, and they may name a user."""
    for file in saved_errors(home).glob("*"):
        file.unlink(missing_ok=True)


def new_password() -> str:
    return f"tasteflow:{secrets.token_urlsafe(24)}"


def stored_password(home: Path) -> str:
    """As USER:PASSWORD. It is made on first use."""
    make_private(home)
    file = home / "password"
    with lock(file):
        file.chmod(0o600)
        if not file.read_text().strip():
            file.write_text(new_password())
        return file.read_text().strip()
