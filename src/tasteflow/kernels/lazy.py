"""Large values that are made when first needed, and only once, however many threads ask."""

from collections.abc import Callable
from functools import cached_property
from threading import Lock, RLock
from typing import Any, Self, overload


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


class lazy_property[Value](cached_property[Value]):
    """A plain `cached_property` has no lock, so threads that share a model would each build its indexes."""

    def __init__(self, make: Callable[[Any], Value]) -> None:
        super().__init__(make)
        self._lock = RLock()

    @overload
    def __get__(self, instance: None, owner: type[Any] | None = None) -> Self: ...
    @overload
    def __get__(self, instance: object, owner: type[Any] | None = None) -> Value: ...
    def __get__(self, instance: object, owner: type[Any] | None = None) -> Any:
        with self._lock:
            return super().__get__(instance, owner)
