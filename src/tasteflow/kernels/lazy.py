"""Something large that tasks share, and that each worker makes for itself."""

from collections.abc import Callable
from threading import Lock
from typing import Any


class Lazy[Value]:
    """It is made once in each process that asks for it, and travels as the call that makes it."""

    def __init__(self, make: Callable[[], Value]) -> None:
        self._make, self._made, self._lock = make, list[Value](), Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return Lazy, (self._make,)

    def get(self) -> Value:
        with self._lock:
            self._made = self._made or [self._make()]
        return self._made[0]
