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

    def __init__(self, app: Callable[..., Awaitable[None]], any_host: bool) -> None:
        """Without `any_host`, a name that was pointed at loopback to pose as our origin is refused too."""
        self._app, self._any_host = app, any_host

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
            if origin is not None and urlsplit(origin.decode("latin-1")).netloc != host:
                return False
            return self._any_host or is_loopback(urlsplit(f"//{host}").hostname or "")
        except ValueError:
            return False
