"""What a run may compute on. It is apart from `cluster`, so that a run with nothing to do never loads Dask."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Compute:
    workers: int | None = None
