"""The `kernel` decorator: a numba function that releases the GIL and is cached on disk."""

import functools
import inspect
import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

from tasteflow.folders import private_folders
from tasteflow.kernels.fingerprint import fingerprint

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

                dispatcher: Any = numba.njit(nogil=True, fastmath=_FAST_MATH, error_model="numpy")(self._function)
                _cache_if_possible(dispatcher, self._function)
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


def _cache_if_possible(dispatcher: Any, function: Callable[..., Any]) -> None:
    """Beside the code, or where NUMBA_CACHE_DIR says. A read-only install uses a private folder, or no cache."""
    from numba import config

    source, chosen = Path(inspect.getfile(function)), config.CACHE_DIR
    beside = source.parent / "__pycache__"
    if not chosen and not os.access(beside if beside.exists() else source.parent, os.W_OK):
        folder = next(private_folders("kernels"), None)
        if folder is None:
            return
        config.CACHE_DIR = str(folder)
    try:
        with suppress(RuntimeError):  # numba found nowhere to write
            dispatcher.enable_caching()
            # numba would watch the kernel's own file alone, and miss a change to a helper or a constant in another.
            dispatcher._cache._cache_file._source_stamp = fingerprint(function.__module__)
    finally:
        config.CACHE_DIR = chosen


def _off_main_thread(compile_: Callable[[Any], Any], signature: Any) -> Any:
    """LLVM calls back into Python, and drops any exception raised there. On the main thread that could be Ctrl-C."""
    if threading.current_thread() is not threading.main_thread():
        return compile_(signature)
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(compile_, signature).result()


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    return cast(Function, _Kernel(function))


def fixed(count: int) -> tuple[int, ...]:
    """Pass a loop bound as `len(fixed(n))`: a tuple's length is known when the kernel compiles."""
    return (0,) * count
