from pathlib import Path

from tasteflow.tasks.fingerprint import sources_of

from tasteflow import sql, tasks


def test_helpers_and_sql_count_even_when_imported_late():
    assert {"tasteflow.readers.workbook", "cells.sql", "dedupe.sql"} <= sources_of("tasteflow.tasks.ingest").keys()
    assert {"tasteflow.tasks.fit.simd", "tasteflow.tasks.fit.baselines"} <= sources_of("tasteflow.tasks.fit.sgd").keys()


def test_unrelated_code_does_not_count():
    assert (
        not {"tasteflow.tasks.fit.sgd", "tasteflow.models.factors"}
        & sources_of("tasteflow.tasks.fit.neighbours").keys()
    )
    assert not {"weigh.sql", "split.sql"} & sources_of("tasteflow.tasks.reindex").keys()


def test_every_sql_file_belongs_to_a_stage():
    stages = [f"tasteflow.tasks.{path.stem}" for path in Path(tasks.__file__).parent.glob("[a-z]*.py")]
    assert {path.name for path in Path(sql.__file__).parent.glob("*.sql")} <= sources_of(*stages).keys()
