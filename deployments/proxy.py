"""Keeps Prefect's traffic to a local server, and the password in it, away from any proxy."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import urlsplit
from urllib.request import getproxies


def bypass_proxy(url: str) -> None:
    """For that port alone, so that a source of ratings on the same host still goes through the proxy.

    The environment is what reaches Prefect's background clients, its WebSockets and the runs that `up` starts.
    """
    proxies, address = getproxies(), urlsplit(url)
    exempt = proxies.pop("no", "")
    host = address.hostname or ""
    # httpx and urllib share no way to write an IPv6 address with a port.
    entry = host if ":" in host or not address.port else f"{host}:{address.port}"
    if proxies and exempt != "*" and entry not in exempt.split(","):
        os.environ["no_proxy"] = f"{exempt},{entry}".lstrip(",")


@contextmanager
def socks_proxies_hidden() -> Iterator[None]:
    """Prefect's client fails at the sight of one, even for an exempt address. No source can use one either."""
    hidden = {
        name: os.environ.pop(name)
        for name, value in list(os.environ.items())
        if name.lower() in ("all_proxy", "http_proxy", "https_proxy") and value.lower().startswith("socks")
    }
    try:
        yield
    finally:
        os.environ.update(hidden)
