"""A browser lets any web page reach loopback, so our servers refuse other origins' requests."""

from collections.abc import Awaitable, Callable, Collection
from typing import Any
from urllib.parse import urlsplit

from tasteflow.http.listening import is_loopback

Message = dict[str, Any]

_REFUSAL = b'{"error":"Requests from other origins are refused."}'


class SameOriginOnly:
    """ASGI middleware. CORS is not enough: it hides answers, but lets simple requests and WebSockets through."""

    def __init__(self, app: Callable[..., Awaitable[None]], others: Collection[str] = (), local: bool = False) -> None:
        """`others` are let in too. `local` is for a server on loopback that has no password: a page could point its
        own name there, and so be of the same origin."""
        self._app, self._local = app, local
        self._others = {_origin_of(address) for address in others}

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
            headers = [(b"content-type", b"application/json")]
            await send({"type": "http.response.start", "status": 403, "headers": headers})
            await send({"type": "http.response.body", "body": _REFUSAL})

    def _allows(self, headers: dict[bytes, bytes]) -> bool:
        host, origin = (headers.get(name, b"").decode("latin-1") for name in (b"host", b"origin"))
        try:
            if self._local and not is_loopback(urlsplit(f"//{host}").hostname or ""):
                return any(urlsplit(each).netloc == host for each in self._others) and origin in ("", *self._others)
            return b"origin" not in headers or origin in self._others or urlsplit(origin).netloc == host
        except ValueError:
            return False


def _origin_of(address: str) -> str:
    return "://".join(urlsplit(address.lower())[:2])
