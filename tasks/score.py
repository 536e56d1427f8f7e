"""Score: every user's list from the best ranker, and how often new items are in those."""

from pathlib import Path

import numpy as np

from tasteflow.config.options import ExportOptions
from tasteflow.serving.export import Export
from tasteflow.serving.rules import Rules
from tasteflow.serving.version import Version
from tasteflow.store.artifacts import Facts
from tasteflow.store.frames import read_partitions
from tasteflow.tasks.runtime.references import Candidate
from tasteflow.tasks.runtime.stage import Stage


@Stage
def score(out: Path, candidate: Candidate, n: int) -> Facts:
    from tasteflow.tasks.runtime.graphs import write_frame

    version = Version(candidate.store, candidate.manifest)
    export = Export(Rules(version, ExportOptions(n=n)))
    write_frame(export.columns, export.blocks(), out / "lists")
    if not (new := version.counts == 0).any():
        return {"n": n}
    listed = np.zeros(len(new), np.int64)
    for rows in read_partitions(out / "lists", ["item"]):
        np.add.at(listed, version.items.exact(rows["item"]), 1)
    counts = {"items": new, "listed": listed[new] > 0, "entries": listed[new], "all_entries": listed}
    return {"n": n, "new_items": {name: int(each.sum()) for name, each in counts.items()}}
