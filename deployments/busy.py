"""Prefect answers 503 at once when two requests meet in SQLite, and neither its UI nor curl tries again."""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable
from typing import Any

from tasteflow.http.origins import Message

_PATIENCE = 20


class RetryWhenBusy:
    """ASGI middleware. Such a request's transaction was rolled back, so it is safe to repeat."""

    def __init__(self, app: Callable[..., Awaitable[None]]) -> None:
        self._app = app

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        received: list[Message] = []
        deadline = time.monotonic() + _PATIENCE
        while await self._was_busy(scope, received, receive, send, may_retry=time.monotonic() < deadline):
            await asyncio.sleep(random.uniform(0.01, 0.2))

    async def _was_busy(self, scope: Any, received: list[Message], receive: Any, send: Any, may_retry: bool) -> bool:
        replay, busy = list(received), False

        async def receive_again() -> Message:
            if replay:
                return replay.pop(0)
            received.append(await receive())
            return received[-1]

        async def send_unless_busy(message: Message) -> None:
            nonlocal busy
            busy = busy or (may_retry and message.get("status") == 503)
            if not busy:
                await send(message)

        try:
            await self._app(dict(scope), receive_again, send_unless_busy)
        except Exception:  # Starlette raises the error again after it has answered
            if not busy:
                raise
        return busy
