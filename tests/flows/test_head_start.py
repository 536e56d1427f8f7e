from itertools import count

import pytest

from tasteflow.config.loading import load_config
from tasteflow.flows.head_start import head_start
from tasteflow.store.versions import Store
from tasteflow.tasks.runtime import compute


@pytest.fixture(autouse=True)
def _source(reviews):
    reviews.to_csv("reviews.csv", index=False)


def stored_fits():
    return list(Store(".tasteflow").root.glob("artifacts/fit-*"))


def test_a_long_fit_is_given_up_and_leaves_nothing(monkeypatch):
    monkeypatch.setattr(compute, "_GRACE_SECONDS", 0.2)
    settings = {"data": {"source": "reviews.csv"}, "models": ["mf"], "model": {"mf": {"epochs": 5_000_000}}}
    asked = count()
    head_start(load_config(None, settings), lambda: next(asked) > 100)  # each stage asks once, and a fit on every pass
    assert next(asked) > 100
    assert stored_fits() == []


def test_the_flow_takes_up_what_was_built_ahead_of_it(train, trained):
    head_start(load_config(None, {"data": {"source": "reviews.csv"}}), lambda: bool(stored_fits()))
    [first] = stored_fits()
    built = first.stat().st_mtime_ns
    summary = train("reviews.csv")
    assert summary["version"] == Store(trained).current()
    assert first.stat().st_mtime_ns == built
    assert not next(stage for stage in summary["stages"] if stage["name"].startswith("fit:"))["cached"]
