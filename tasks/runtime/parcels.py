"""A value on its way to a worker. It is unpickled only there, and only once, by the task that first needs it."""

from functools import partial
from typing import Any

import cloudpickle
import numpy as np

from tasteflow.kernels.lazy import Lazy


class Parcel[Value]:
    """Unpickling a reference opens the store, which neither the scheduler nor a worker's event loop should do."""

    def __init__(self, value: Any, buffers: list[Any] | None = None) -> None:
        """With `buffers`, `value` is pickled."""
        self._value, self._buffers = value, buffers
        self._opened: Lazy[Value] | None = None
        if buffers is not None:
            self._opened = Lazy(partial(cloudpickle.loads, value, buffers=buffers))

    def __reduce__(self) -> tuple[Any, ...]:
        value, buffers = self._value, self._buffers
        if buffers is None:
            large: list[Any] = []
            value = cloudpickle.dumps(value, 5, large.append)
            buffers = [np.frombuffer(each.raw(), np.uint8) for each in large]  # which Dask sends with no copy
        return Parcel, (value, buffers)

    def open(self) -> Value:
        value: Value = self._opened.get() if self._opened else self._value
        return value
