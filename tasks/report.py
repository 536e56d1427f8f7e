"""Report: the comparison of a version's models, as JSON and as one page of HTML."""

from pathlib import Path

from tasteflow.tasks.score import Candidate
from tasteflow.tasks.stage import Stage

from tasteflow.store.artifacts import Facts


@Stage
def report(out: Path, candidate: Candidate) -> Facts:
    from tasteflow.comparing.report import write_report
    from tasteflow.serving.version import Version

    return write_report(Version(candidate.store, candidate.manifest), out)
