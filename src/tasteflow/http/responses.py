"""The kinds of response. None may be cached, or read by a browser as another kind."""

from collections.abc import Mapping
from importlib.resources import files
from pathlib import PurePath
from typing import Any

from fastapi import Response
from pydantic_core import to_json

_HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff", "Referrer-Policy": "same-origin"}
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_ASSETS = {file.name: file for file in files(__package__).joinpath("explorer").iterdir()}


def as_json(value: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(to_json(value, inf_nan_mode="null"), status, {**_HEADERS, **(headers or {})}, "application/json")


def refusal(status: int, message: str, headers: Mapping[str, str] | None = None) -> Response:
    return as_json({"error": message}, status, headers)


def page(html: bytes) -> Response:
    return Response(html, 200, _HEADERS, "text/html")


def asset(name: str, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    """A file of the explorer."""
    if name not in _ASSETS:
        return refusal(404, "The explorer has no such file.")
    return Response(_ASSETS[name].read_bytes(), status, {**_HEADERS, **(headers or {})}, _TYPES[PurePath(name).suffix])
