"""Report: the comparison of a version's models, as JSON and as one page of HTML."""

from pathlib import Path

from tasteflow.store.artifacts import Artifact, Facts
from tasteflow.tasks.runtime.references import Candidate
from tasteflow.tasks.runtime.stage import Stage


@Stage
def report(out: Path, candidate: Candidate, scored: Artifact) -> Facts:
    from tasteflow.reports.report import write_report
    from tasteflow.serving.version import Version

    return write_report(Version(candidate.store, candidate.manifest), scored.facts, out)
