"""A value on its way to a worker. It is unpickled only there, and only once, by the task that first needs it."""

from threading import Lock
from typing import Any, Generic, TypeVar

import cloudpickle
import numpy as np

_Value = TypeVar("_Value")


class Parcel(Generic[_Value]):
    """Unpickling a reference opens the store, which neither the scheduler nor a worker's event loop should do."""

    def __init__(self, value: Any, buffers: list[Any] | None = None) -> None:
        """With `buffers`, `value` is pickled."""
        self._value, self._buffers, self._opening = value, buffers, Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        with self._opening:
            value, buffers = self._value, self._buffers
        if buffers is None:
            large: list[Any] = []
            value = cloudpickle.dumps(value, 5, large.append)
            buffers = [np.frombuffer(each.raw(), np.uint8) for each in large]  # which Dask sends with no copy
        return Parcel, (value, buffers)

    def open(self) -> _Value:
        with self._opening:
            if self._buffers is not None:
                self._value, self._buffers = cloudpickle.loads(self._value, buffers=self._buffers), None
        value: _Value = self._value
        return value
