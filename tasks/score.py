"""Score: every user's list from the best ranker."""

from pathlib import Path

from tasteflow.config.options import ExportOptions
from tasteflow.serving.export import Export
from tasteflow.serving.version import Version
from tasteflow.store.artifacts import Facts
from tasteflow.tasks.runtime.references import Candidate
from tasteflow.tasks.runtime.stage import Stage


@Stage
def score(out: Path, candidate: Candidate, n: int) -> Facts:
    from tasteflow.tasks.runtime.graphs import write_frame

    version = Version(candidate.store, candidate.manifest)
    export = Export(version, ExportOptions(n=n))
    write_frame(export.columns, export.blocks(), out / "lists")
    return {}
