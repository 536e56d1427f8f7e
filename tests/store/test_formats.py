"""Every released format must open, whole, in every later release."""

import json
import shutil
import tarfile
from pathlib import Path

import pandas as pd
import pytest

import tasteflow
from tasteflow.data import synthetic


@pytest.fixture
def store():
    """Made from generated reviews by the release that introduced format 1. Never remake it."""
    with tarfile.open(Path(__file__).with_name("format-1.tar.xz")) as archive:
        archive.extractall(filter="data")
    return Path("format-1").absolute()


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
        file.write_text(json.dumps({"format": 3}))
    for use in (lambda: tasteflow.Recommender.open(store), lambda: train(reviews, store, models="popular")):
        with pytest.raises(tasteflow.InputError, match="has format 3.* Upgrade"):
            use()
