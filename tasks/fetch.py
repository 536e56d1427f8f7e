"""Fetch: a source as local files, for as long as a stage reads them."""

from collections.abc import Callable
from typing import TypeVar

from tasteflow.tasks.display import announce
from tasteflow.tasks.stage import Run

from tasteflow import progress
from tasteflow.errors import retrying
from tasteflow.readers.sources import Source, fetch
from tasteflow.store.files import scratch_folder

_Result = TypeVar("_Result")


def read_source(run: Run, retries: int, location: str, query: str | None, use: Callable[[Source], _Result]) -> _Result:
    """Both steps are tried again after a transient error, as a file may change between them."""

    def attempt() -> _Result:
        with scratch_folder(run.store.scratch) as folder:
            with progress.step("fetch"):
                source = fetch(location, query, folder)
            return use(source)

    return retrying(attempt, retries, announce)
