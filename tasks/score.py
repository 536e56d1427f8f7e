"""Score: every user's list from the best ranker."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from tasteflow.tasks.stage import Stage
from tasteflow.tasks.train import Fitted

from tasteflow.serving.export import Export, ExportRequest
from tasteflow.serving.version import Version
from tasteflow.store.artifacts import Artifact, Facts
from tasteflow.store.manifest import Manifest
from tasteflow.store.versions import Store

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Candidate:
    """A version that is not saved yet."""

    store: Store
    manifest: Manifest
    made_of: list[Artifact | Fitted]

    @property
    def digest(self) -> str:
        return self.manifest.digest


@Stage
def score(out: Path, candidate: Candidate, n: int) -> Facts:
    from tasteflow.tasks.cluster import write_frame

    version = Version(candidate.store, candidate.manifest)
    export = Export(version, ExportRequest(n))
    write_frame(_lists, export, export.blocks(), out / "lists")
    return {}


def _lists(export: Export, block: slice) -> "pd.DataFrame":
    frame: pd.DataFrame = export.table(block).to_pandas()
    return frame
