"""Keeps the secrets in addresses out of manifests, logs, flow parameters and reports.

As settings are read, each secret is moved to an environment variable, which child processes inherit,
and its place is taken by ${NAME}. It is put back only to connect.
"""

import hashlib
import os
import re
from urllib.parse import quote, unquote

from tasteflow.config.connection_strings import ENCODED, as_postgres_url
from tasteflow.errors import InputError

_URL = re.compile(r"([a-z][a-z0-9+.-]*::)*[a-z][a-z0-9+.-]*://", re.IGNORECASE)
_ADDRESS = re.compile(
    r"""
      ://
    | ^\s*[jo]dbc:
    | ^[^/:]+:\S*@                         # user:password@host
    | (^|[^\w/])(password|pwd)\s*=
    | ^\s*\w[\w ]*=.*[\s;]\w+\s*=          # two settings or more, as one may be a folder like host=web1
    | ^\s*(dbname|service)\s*=[^/]*$
    """,
    re.IGNORECASE | re.VERBOSE | re.DOTALL,
)
_VARIABLE = re.compile(rf"\$\{{(\w+)({re.escape(ENCODED)})?\}}")
_SECRETS = tuple(
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        # A signed link's whole query is its password. It goes first, as it may hold what the others look for.
        r"(?P<before>^(\w+::)*https?://[^?/]*/[^?]*\?)(?P<secret>.+)",
        r"(?P<before>[?&;\s]\w*(password|passwd|pwd|secret|token|key|sig)\w*=)(?P<secret>((?!&\w+=).)+)",
        r"(?P<before>://[^:/?]*:)(?!\d+/)(?P<secret>.*)(?=@)",
        r"(?P<before>^(\w+::)*https?://)(?P<secret>[^:/@]+)(?=@)",
    )
)


def is_url(location: str) -> bool:
    """Whether it is an address of any kind, readable or not. All else is a path, which messages show whole."""
    return not location.startswith(("/", "./", "../", "~")) and bool(_ADDRESS.search(location))


def is_postgres(location: str) -> bool:
    return location.lower().startswith(("postgresql://", "postgres://"))


def conceal(location: str, setting: str) -> str:
    """As a URL with no secret in it. A variable's name depends on the setting and the address, never on the secret."""
    translated = as_postgres_url(location.strip())
    address = url = translated or _readable(location.strip())
    for pattern in _SECRETS:
        address = pattern.sub(r"\g<before>", address)

    def move(match: re.Match[str]) -> str:
        if _VARIABLE.fullmatch(match["secret"]):
            return match[0]
        place = f"{setting} {address} {match.start('secret')}"
        name = "SECRET_" + hashlib.sha256(place.encode()).hexdigest()[:8].upper()
        # Whoever sets the variable by hand, as after `init`, knows the password and not how we encoded it.
        secret = unquote(reveal(match["secret"])) if translated else reveal(match["secret"])
        while os.environ.setdefault(name, secret) != secret:  # another config in this process has it
            name += "_"
        return match["before"] + "${" + name + (ENCODED if translated else "") + "}"

    for pattern in _SECRETS:
        url = pattern.sub(move, url)
    return url


def _readable(url: str) -> str:
    """There is no telling where another kind of address keeps its password, so none of it is shown."""
    if is_postgres(url) or url.startswith(("http://", "https://")):
        return url
    from fsspec import available_protocols, registry

    if _URL.match(url) and url.partition(":")[0] in (*available_protocols(), *registry):
        return url
    raise InputError(
        "This address cannot be read, and is not shown in case it holds a password. Give a PostgreSQL address, "
        "a URL such as https://… or s3://…, or a path that starts with ./"
    )


def redact(message: str, url: str) -> str:
    """A library's error message, on one line and without the secrets of `url`."""
    for name, _ in _VARIABLE.findall(url):
        secret = os.environ.get(name, "")
        # A driver that misreads an address may quote any piece of its password.
        pieces = {secret, unquote(secret), quote(secret, safe="")}
        pieces |= {piece for piece in re.split(r"[@/&=:?#]", secret) if len(piece) > 3}
        for piece in sorted(filter(None, pieces), key=len, reverse=True):
            message = message.replace(piece, "***")
    # A redirect may have led to a signed link that `url` knows nothing of.
    return " ".join(re.sub(r"(https?://[^\s?]*\?)\S+", r"\1***", message).split())


def reveal(text: str) -> str:
    """With each ${NAME} put back."""

    def value(match: re.Match[str]) -> str:
        if match[1] not in os.environ:
            secret = " Set it to the address's password or token." * match[1].startswith("SECRET_")
            raise InputError(f"An address needs the environment variable {match[1]}, which is not set.{secret}")
        return quote(os.environ[match[1]], safe="") if match[2] else os.environ[match[1]]

    return _VARIABLE.sub(value, text)
