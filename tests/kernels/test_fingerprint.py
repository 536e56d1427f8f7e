from pathlib import Path

import pytest

from tasteflow import sql, tasks
from tasteflow.kernels.fingerprint import sources_of


def test_helpers_and_sql_count_even_when_imported_late():
    assert {"tasteflow.io.formats.workbook", "cells.sql", "dedupe.sql"} <= sources_of("tasteflow.tasks.ingest").keys()
    assert {"tasteflow.kernels.simd", "tasteflow.models.bias.fit"} <= sources_of("tasteflow.models.mf.fit").keys()


def test_unrelated_code_does_not_count():
    assert not [name for name in sources_of("tasteflow.models.item_cosine.fit") if ".mf" in name or "factors" in name]
    assert not [name for name in sources_of("tasteflow.tasks.fit") if ".models.shared" in name]
    assert not {"weigh.sql", "split.sql"} & sources_of("tasteflow.tasks.reindex").keys()


def test_every_sql_file_belongs_to_a_stage():
    stages = [f"tasteflow.tasks.{path.stem}" for path in Path(tasks.__file__).parent.glob("[a-z]*.py")]
    assert {path.name for path in Path(sql.__file__).parent.glob("*.sql")} <= sources_of(*stages).keys()


@pytest.mark.parametrize(
    ("name", "old", "new", "counts"),
    [
        ("docstring", "About.", "About\n    more.", False),
        ("comment", "# why", "# because\n\n    # of this", False),
        ("query", "FROM t", "FROM u", True),
        ("comment_in_a_query", "# kept", "# changed", True),
        ("branch", "else:", "elif not flag:", True),
    ],
)
def test_only_an_edit_to_the_code_counts(tmp_path, monkeypatch, name, old, new, counts):
    code = '''def f(flag):
    """About."""
    # why
    if flag:
        return 1
    else:
        print(
            """FROM t
            # kept
            """
        )
'''
    for module, text in ((f"before_{name}", code), (f"after_{name}", code.replace(old, new))):
        (tmp_path / f"{module}.py").write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    before, after = (list(sources_of(f"{when}_{name}").values()) for when in ("before", "after"))
    assert (before != after) == counts
