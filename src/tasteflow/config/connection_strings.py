"""PostgreSQL's other spellings, as the postgresql:// address that they mean.

They are libpq's `host=… password=…`, JDBC's `jdbc:postgresql://…` and SQLAlchemy's `postgresql+driver://…`.
No error here quotes any of its input: in a string that cannot be read, any part may be the password.
"""

import re
from urllib.parse import parse_qsl, quote, unquote

from tasteflow.errors import InputError

ENCODED = "|urlencode"
"""As in ${NAME|urlencode}: the variable holds plain text, which is percent-encoded on its way into the address."""

_PAIR = re.compile(r"\s*(\w+)\s*=\s*(?:'((?:\\.|[^'\\])*)'|(?!')((?:\\.|[^\s\\])*))", re.DOTALL)
_DRIVER_URL = re.compile(
    r"(?:(?P<jdbc>jdbc:postgresql:(?://|(?=\w)))|postgres(?:ql)?\+\w+://)"
    r"(?:(?P<user>[^:/?]*)(?::(?P<password>(?:(?!\?\w+=).)*))?@)?"  # an @ in the query ends no password
    r"(?P<place>[^?;=]*)(?:\?(?P<query>.*))?",
    re.IGNORECASE,
)
_LIBPQ_KEYS = {
    "application_name", "channel_binding", "client_encoding", "connect_timeout", "dbname", "fallback_application_name",
    "gssdelegation", "gssencmode", "gsslib", "host", "hostaddr", "keepalives", "keepalives_count", "keepalives_idle",
    "keepalives_interval", "krbsrvname", "load_balance_hosts", "options", "passfile", "password", "port",
    "require_auth", "requirepeer", "service", "ssl_max_protocol_version", "ssl_min_protocol_version", "sslcert",
    "sslcertmode", "sslcompression", "sslcrl", "sslcrldir", "sslkey", "sslmode", "sslnegotiation", "sslpassword",
    "sslrootcert", "sslsni", "target_session_attrs", "tcp_user_timeout", "user",
}  # fmt: skip
_RENAMED = {
    "ApplicationName": "application_name",
    "channelBinding": "channel_binding",
    "connectTimeout": "connect_timeout",
    "gssEncMode": "gssencmode",
    "targetServerType": "target_session_attrs",
}
_DRIVER_TUNING = {
    "autosave", "binaryTransfer", "defaultRowFetchSize", "loginTimeout", "prepareThreshold", "reWriteBatchedInserts",
    "socketTimeout", "stringtype", "tcpKeepAlive", "prepared_statement_cache_size",
}  # fmt: skip
"""These say nothing about which database is meant, or how safely it is reached, so they are dropped."""
_SWALLOWED_SECRET = re.compile(r"(password|pwd)\s*=|://|;", re.IGNORECASE)


def as_postgres_url(location: str) -> str | None:
    """None if `location` is in none of the three forms."""
    if url := _DRIVER_URL.fullmatch(location):
        place = url["place"] if not url["jdbc"] or url["jdbc"].endswith("//") else "/" + url["place"]
        return _url(place, _driver_settings(url))
    if re.fullmatch(f"(?:{_PAIR.pattern})++", location, re.DOTALL):
        pairs = _PAIR.findall(location)
        return _url("", {key: re.sub(r"(?s)\\(.)", r"\1", quoted or bare) for key, quoted, bare in pairs})
    return None


def _driver_settings(url: re.Match[str]) -> dict[str, str]:
    """Under libpq's names."""
    given = parse_qsl(url["query"] or "", keep_blank_values=True)
    settings = {key: unquote(url[key]) for key in ("user", "password") if url[key]}
    settings |= {_RENAMED.get(key, key): value for key, value in given if key not in _DRIVER_TUNING}
    if (ssl := settings.pop("ssl", "false")) != "false":
        # JDBC's ssl=true checks the certificate and the host's name. asyncpg's `ssl` is libpq's `sslmode`.
        settings.setdefault("sslmode", "verify-full" if ssl in ("true", "") else ssl)
    if schema := settings.pop("currentSchema", None):
        search_path = schema.replace(" ", r"\ ")
        settings["options"] = f"{settings.get('options', '')} -c search_path={search_path}".strip()
    return settings


def _url(place: str, settings: dict[str, str]) -> str:
    for key, value in settings.items():
        # After a slip such as `user= password=x`, the password is part of a value that would be shown.
        if key not in _LIBPQ_KEYS or (not key.endswith("password") and _SWALLOWED_SECRET.search(value)):
            raise InputError(
                "This connection string is not PostgreSQL's, or has a setting that libpq does not take. Write it as "
                "postgresql://USER:PASSWORD@HOST:PORT/DATABASE; or, if it is a path, start it with ./"
            )
    query = "&".join(f"{key}={_encoded(value)}" for key, value in settings.items() if value)
    return f"postgresql://{place}?{query}".rstrip("?")


def _encoded(value: str) -> str:
    """A ${NAME} is left for later, as the variable need only be set where the connection is made."""
    return re.sub(r"%24%7B(\w+)%7D", rf"${{\1{ENCODED}}}", quote(value, safe=""))
