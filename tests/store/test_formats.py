"""Every released format must open, whole, in every later release."""

import json
import shutil
import tarfile
from pathlib import Path

import pandas as pd
import pytest

import tasteflow
from tasteflow.data import synthetic
from tests.support import fashions


def unpacked(name):
    """Made from generated ratings by the release that introduced that format. Never remake it."""
    with tarfile.open(Path(__file__).with_name(f"{name}.tar.xz")) as archive:
        archive.extractall(filter="data")
    return Path(name).absolute()


@pytest.fixture
def store():
    return unpacked("format-1")


def test_format_2_gives_the_answers_that_it_gave_and_can_be_trained_on(train):
    recommender = tasteflow.Recommender.open(store := unpacked("format-2"))
    answers = json.loads((store / "answers.json").read_text())
    assert recommender.similar("40")["item"].tolist() == answers.pop("similar")
    for model, expected in answers.items():
        listed = recommender.recommend("3", 120, model=model)
        assert listed["item"].tolist() == expected["items"]
        assert listed["rating"].tolist() == pytest.approx(expected["ratings"], abs=1e-4)
    assert "again" in set(recommender.recommend("3", repeats=True)["reason_kind"])
    assert train(fashions(weeks=12, per_week=250, n_users=90), store)["promoted"]
    assert tasteflow.forget("3", store)["removed_versions"] == []
    assert tasteflow.rollback(store)["version"] == recommender.version


def test_format_1_gives_the_answers_that_it_gave(store):
    recommender = tasteflow.Recommender.open(store)
    answers = json.loads((store / "answers.json").read_text())
    assert set(answers) == set(recommender.models)
    for model, expected in answers.items():
        listed = recommender.recommend("generated-3", 5, expected["weights"], model)
        assert listed["item"].tolist() == expected["items"]
        assert listed["rating"].tolist() == pytest.approx(expected["ratings"], abs=1e-4)
    assert len(recommender.recommend(ratings={1: 4, 2: 1}, where="abv>0", model="hybrid")) == 10
    assert set(tasteflow.compare(store)["models"]) == set(answers)


def test_format_1_can_be_trained_on_and_rolled_back_to(store, train):
    before = tasteflow.Recommender.open(store).version
    summary = train(synthetic.generate(reviews=900, users=60, items=40), store, models="bias")
    assert "no worse on" in summary["gate"]["reason"]
    assert tasteflow.rollback(store)["version"] == before


def test_a_read_only_copy_answers_and_is_not_written_to(trained):
    copy = Path(shutil.copytree(trained, "elsewhere [1]"))
    for path in [copy, *copy.rglob("*")]:
        path.chmod(0o555)
    # Permissions do not stop root, so look for writes as well.
    before = {path: path.stat().st_ctime_ns for path in [copy, *copy.rglob("*")]}
    moved, original = (tasteflow.Recommender.open(each).recommend("generated-3") for each in (copy, trained))
    pd.testing.assert_frame_equal(moved, original)
    assert tasteflow.compare(copy)["models"]
    assert {path: path.stat().st_ctime_ns for path in [copy, *copy.rglob("*")]} == before


@pytest.mark.parametrize("pattern", ["current.json", "versions/*.json"])
def test_a_newer_format_is_refused(store, train, reviews, pattern):
    for file in store.glob(pattern):
        file.write_text(json.dumps({"format": 6}))
    for use in (lambda: tasteflow.Recommender.open(store), lambda: train(reviews, store, models="popular")):
        with pytest.raises(tasteflow.InputError, match="has format 6.* Upgrade"):
            use()
