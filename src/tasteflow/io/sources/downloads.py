"""Copying the files at a URL into a local folder, through fsspec."""

import string
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit
from urllib.request import getproxies, proxy_bypass

from aiohttp import ClientHandlerType, ClientRequest, ClientResponse, ClientTimeout
from fsspec.core import url_to_fs
from yarl import URL

from tasteflow.config.secrets import redact, reveal
from tasteflow.errors import InputError, TransientError
from tasteflow.io.formats.archives import gunzip_in_place
from tasteflow.io.sources.parts import is_hidden, partition_folders

STALL_SECONDS = 300
"""How long a web server may send nothing. Some make the whole export before they send its first byte."""


def download(url: str, folder: Path) -> list[Path]:
    """The copies keep their names, and the order of their paths."""
    address = reveal(url)
    try:
        return _copy_all(address, folder)
    except Exception as error:  # each file system has errors of its own
        kind, cause = InputError if _is_lasting(error) else TransientError, _cause(error, url)
    # Raised out here, so that the library's own error, which may quote the password, is not chained to it.
    raise kind(f"Cannot read {url}: {cause.rstrip('.')}.")


def _copy_all(address: str, folder: Path) -> list[Path]:
    # Options go by protocol, so that they reach the web end of a chain like zip://r.csv::https://… too.
    options = {protocol: _web_options() for protocol in ("http", "https") if f"::{protocol}://" in f"::{address}"}
    system, path = url_to_fs(address, skip_instance_cache=True, **options)
    on_web = path.startswith(("http://", "https://"))
    copies = []
    for number, remote in enumerate([path] if on_web else _files_at(system, path)):
        above = [] if remote == path else partition_folders(remote)
        copy = folder.joinpath(
            str(number), *above, Path(urlsplit(remote).path if on_web else remote).name or "download"
        )
        copy.parent.mkdir(parents=True, exist_ok=True)
        system.get_file(remote, str(copy))
        if on_web:
            gunzip_in_place(copy)
        copies.append(copy)
    return copies


def _files_at(system: Any, path: str) -> list[str]:
    found = system.glob(path, detail=True) if "*" in path else system.find(path, detail=True)
    # An object store's console makes a folder by writing a key that ends in a slash.
    files = [name for name, about in found.items() if about["type"] != "directory" and not name.endswith("/")]
    return sorted(name for name in files if not is_hidden(name, path))


def _web_options() -> dict[str, Any]:
    session = {
        "timeout": ClientTimeout(total=None, connect=STALL_SECONDS, sock_read=STALL_SECONDS),
        # A signature covers the address as it is spelt, so %2F must not become a slash.
        "requote_redirect_url": False,
        "middlewares": [_encode_spaces, _use_proxy],
        # aiohttp takes a gzip body that stops early for a whole one, so we unpack it ourselves.
        "headers": {"Accept-Encoding": "gzip"},
        "auto_decompress": False,
    }
    return {"encoded": True, "client_kwargs": session}


async def _encode_spaces(request: ClientRequest, send: ClientHandlerType) -> ClientResponse:
    """And letters beyond ASCII, which HTTP cannot carry either. Every other byte goes as it was given."""
    target = quote(request.url.raw_path_qs, safe=string.punctuation, errors="surrogateescape")
    request.url = URL(f"{request.url.origin()}{target}", encoded=True)
    return await send(request)


async def _use_proxy(request: ClientRequest, send: ClientHandlerType) -> ClientResponse:
    """aiohttp's `trust_env` fails on a proxy with no scheme, quoting its password, and ignores ports in no_proxy."""
    proxy = getproxies().get(request.url.scheme)
    if proxy and not proxy_bypass(f"{request.url.host}:{request.url.port}"):
        request.proxy = URL(proxy if "://" in proxy else f"http://{proxy}")
    return await send(request)


def _is_lasting(error: Exception) -> bool:
    status = getattr(error, "status", None)
    refused = isinstance(status, int) and 400 <= status < 500 and status not in (408, 429)
    return refused or isinstance(error, FileNotFoundError | PermissionError | ImportError | ValueError)


def _cause(error: Exception, url: str) -> str:
    if isinstance(error, FileNotFoundError):
        return "there is no such file"
    if isinstance(error, TimeoutError):
        return "the server stopped answering"
    status = getattr(error, "status", None)
    return f"HTTP status {status}" if status else redact(str(error), url) or type(error).__name__
