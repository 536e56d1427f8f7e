"""Prefect's API runs code for whoever can reach it, and a browser lets any web page reach loopback."""

from collections.abc import Awaitable, Callable
from ipaddress import ip_address
from typing import Any
from urllib.parse import urlsplit

Message = dict[str, Any]


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class SameOriginOnly:
    """ASGI middleware. CORS is not enough: it hides answers, but lets simple requests and WebSockets through."""

    def __init__(self, app: Callable[..., Awaitable[None]]) -> None:
        self._app = app

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        if scope["type"] == "lifespan" or self._allows(dict(scope["headers"])):

            async def send_unframeable(message: Message) -> None:
                if message["type"] == "http.response.start":
                    message["headers"] = [*message.get("headers", ()), (b"x-frame-options", b"SAMEORIGIN")]
                await send(message)

            await self._app(scope, receive, send_unframeable)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close", "code": 1008})
        else:
            await send({"type": "http.response.start", "status": 403, "headers": [(b"content-type", b"text/plain")]})
            await send({"type": "http.response.body", "body": b"Requests from other origins are refused."})

    def _allows(self, headers: dict[bytes, bytes]) -> bool:
        host, origin = headers.get(b"host", b"").decode("latin-1"), headers.get(b"origin")
        try:
            return origin is None or urlsplit(origin.decode("latin-1")).netloc == host
        except ValueError:
            return False
