"""Users or items that come with a query: one, several, or a table of them."""

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING

from tasteflow.io.columns.names import Role
from tasteflow.serving.version import Version

if TYPE_CHECKING:
    import pandas as pd

type IdSource = Iterable[object] | os.PathLike[str] | pd.DataFrame


def listed_ids(source: IdSource, role: Role, version: Version) -> list[object]:
    """From a Path or DataFrame, its user or item column. One ID alone is a list of one, not of its letters."""
    if isinstance(source, os.PathLike) or hasattr(source, "columns"):
        from tasteflow.io.queries import read_ids

        return [*read_ids(source, role, version.manifest.data)]  # type: ignore[arg-type]
    if isinstance(source, str) or not isinstance(source, Iterable):
        return [source]
    return list(source.tolist() if hasattr(source, "tolist") else source)
