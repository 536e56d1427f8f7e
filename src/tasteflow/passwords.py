"""Keeps the secrets in addresses out of manifests, logs, flow parameters and reports.

As settings are read, each secret is moved to an environment variable, which child processes inherit,
and its place is taken by ${NAME}. It is put back only to connect.
"""

import hashlib
import os
import re
from urllib.parse import unquote

from tasteflow.errors import InputError

_URL = re.compile(r"([a-z][a-z0-9+.-]*::)*[a-z][a-z0-9+.-]*://", re.IGNORECASE)
_VARIABLE = re.compile(r"\$\{(\w+)\}")
_SECRETS = tuple(
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        # A signed link's whole query is its password. It goes first, as it may hold what the others look for.
        r"(?P<before>^(\w+::)*https?://[^?/]*/[^?]*\?)(?P<secret>.+)",
        r"(?P<before>[?&]\w*(password|secret|token|key|sig)\w*=)(?P<secret>[^&]+)",
        r"(?P<before>://[^:/?]*:)(?!\d+/)(?P<secret>.*)(?=@)",
        r"(?P<before>^(\w+::)*https?://)(?P<secret>[^:/@]+)(?=@)",
    )
)


def is_url(location: str) -> bool:
    return bool(_URL.match(location))


def is_postgres(location: str) -> bool:
    return location.lower().startswith(("postgresql://", "postgres://"))


def conceal(url: str, setting: str) -> str:
    """The variable's name depends on the setting and the address, and never on the secret."""
    address = url
    for pattern in _SECRETS:
        address = pattern.sub(r"\g<before>", address)

    def move(match: re.Match[str]) -> str:
        if _VARIABLE.fullmatch(match["secret"]):
            return match[0]
        place = f"{setting} {address} {match.start('secret')}"
        name = "SECRET_" + hashlib.sha256(place.encode()).hexdigest()[:8].upper()
        secret = reveal(match["secret"])
        while os.environ.setdefault(name, secret) != secret:  # another config in this process has it
            name += "_"
        return match["before"] + "${" + name + "}"

    for pattern in _SECRETS:
        url = pattern.sub(move, url)
    return url


def redact(message: str, url: str) -> str:
    """A library's error message, on one line and without the secrets of `url`."""
    for name in _VARIABLE.findall(url):
        secret = os.environ.get(name, "")
        # A driver that misreads an address may quote any piece of its password.
        pieces = {secret, unquote(secret), *(piece for piece in re.split(r"[@/&=:?#]", secret) if len(piece) > 3)}
        for piece in sorted(filter(None, pieces), key=len, reverse=True):
            message = message.replace(piece, "***")
    return " ".join(message.split())


def reveal(text: str) -> str:
    """With each ${NAME} put back."""

    def value(match: re.Match[str]) -> str:
        if match[1] not in os.environ:
            raise InputError(f"An address in the settings needs the environment variable {match[1]}, which is not set.")
        return os.environ[match[1]]

    return _VARIABLE.sub(value, text)
