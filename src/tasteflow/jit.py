"""The `kernel` decorator: a numba function that releases the GIL and is cached on disk.

numba's cache does not notice a change to a kernel that is called from another file, so kernels
that call each other stay in one file.
"""

import functools
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar, cast

_Function = TypeVar("_Function", bound=Callable[..., Any])

# Sums may be reordered, so that they vectorise; NaN and infinity keep their meaning.
_FAST_MATH = {"reassoc", "contract", "nsz"}
_lock = threading.Lock()


class _Kernel:
    """Puts off importing numba, which takes longer than most queries, until the first call."""

    def __init__(self, function: Callable[..., Any]) -> None:
        functools.update_wrapper(self, function)
        self._function = function
        self._dispatcher: Any = None

    def _load(self) -> Any:
        with _lock:
            if self._dispatcher is None:
                import numba

                compile_ = numba.njit(nogil=True, cache=True, fastmath=_FAST_MATH, error_model="numpy")
                dispatcher: Any = compile_(self._function)
                dispatcher.compile = functools.partial(_off_main_thread, dispatcher.compile)
                self._dispatcher = dispatcher
        return self._dispatcher

    def __call__(self, *arguments: Any) -> Any:
        return (self._dispatcher or self._load())(*arguments)

    @property
    def _numba_type_(self) -> Any:
        """Lets one kernel call another."""
        return self._load()._numba_type_

    def __reduce__(self) -> str:
        return self._function.__name__


def _off_main_thread(compile_: Callable[[Any], Any], signature: Any) -> Any:
    """LLVM calls back into Python, and drops any exception raised there. On the main thread that could be Ctrl-C."""
    if threading.current_thread() is not threading.main_thread():
        return compile_(signature)
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(compile_, signature).result()


def kernel(function: _Function) -> _Function:
    return cast(_Function, _Kernel(function))


def fixed(count: int) -> tuple[int, ...]:
    """Pass a loop bound as `len(fixed(n))`: a tuple's length is known when the kernel compiles."""
    return (0,) * count
