"""The commands for the HTTP API and the explorer. They load neither Prefect nor Dask."""

import json
import threading
import webbrowser
from typing import Annotated

from cyclopts import Parameter

from tasteflow.cli.options import COMMON, Common
from tasteflow.cli.output import print_json
from tasteflow.config.loading import query_config
from tasteflow.errors import InputError
from tasteflow.http.credentials import Credentials
from tasteflow.http.links import explorer_address
from tasteflow.http.listening import address_of, listen
from tasteflow.store.addresses import advertising
from tasteflow.store.versions import Store


def serve(
    *,
    host: str | None = None,
    port: int | None = None,
    workers: int | None = None,
    open_browser: Annotated[bool, Parameter(name="--open")] = False,
    parent: Annotated[int | None, Parameter(show=False)] = None,
    common: Common = COMMON,
) -> None:
    """Answer over HTTP from the current version, and show the explorer, until stopped.

    Args:
        host: The interface to listen on. Default: 127.0.0.1. Put TLS in front of any other.
        port: Default: 8400. 0 picks a free one.
        workers: Processes that answer, each on one core. Default: 1.
        open_browser: Open the explorer in a browser.
    """
    from tasteflow.http.server import Worker, run

    config = query_config(common.config, common.store, serve={"host": host, "port": port, "workers": workers})
    store, settings = Store(config.store), config.serve
    store.require()
    with listen(settings.host, settings.port) as listener:
        address = address_of(settings.host, listener.getsockname()[1])
        credentials = Credentials.of(store, settings.token) if settings.auth else None
        link = _link(settings.url or address, credentials) if credentials else f"{settings.url or address}/"
        with advertising(store, "explorer", address):
            if common.json:
                print(json.dumps({"address": address, "link": link}), flush=True)
            elif credentials:
                print(f"API: {address}\n`tasteflow token` prints its token.")
                print(f"Explorer, by a link that works once: {link}", flush=True)
            else:
                print(f"API and explorer, open to anyone who can connect: {link}", flush=True)
            if open_browser:  # a browser in the terminal would not return
                threading.Thread(target=webbrowser.open, args=[link], daemon=True).start()
            run(Worker(store, common.config, settings, credentials, parent), listener)


def token(*, link: bool = False, common: Common = COMMON) -> None:
    """Print the token that `serve` asks for.

    Args:
        link: Print a new link that signs a browser in once, and not the token.
    """
    config = common.query_settings()
    store = Store(config.store)
    store.require()
    if not config.serve.auth:
        raise InputError("`auth` is off under [serve], so there is no token.")
    credentials = Credentials.of(store, config.serve.token)
    name, found = ("link", _link(explorer_address(config), credentials)) if link else ("token", credentials.token)
    if common.json:
        print_json({name: found})
    else:
        print(found)


def _link(address: str, credentials: Credentials) -> str:
    return f"{address}/signin?code={credentials.new_code()}"
