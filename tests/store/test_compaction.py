"""A compacted store gives the same answers, and the same cache hits where it can."""

import mmap
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tasteflow
from tasteflow import InputError, Recommender
from tasteflow.store import compaction, packing
from tasteflow.store.retention import collect_garbage
from tasteflow.store.versions import Store
from tests.support import computed


@pytest.fixture
def store(trained, monkeypatch):
    """With files as small as these counting as large."""
    shutil.copytree(trained, ".tasteflow")
    monkeypatch.setattr(compaction, "LEAST_BYTES", 500)
    store = Store(".tasteflow")
    assert collect_garbage(store, 10, 30).bytes > 0
    return store


def files_of(store, label):
    return set(store.place.stamps(store.artifact(store.manifest(), label).folder))


@given(width=st.sampled_from([1, 2, 4, 8]), count=st.integers(1, 700), seed=st.integers(0, 99))
def test_packing_loses_nothing_and_notices_any_changed_byte(width, count, seed):
    random = np.random.default_rng(seed)
    Path("plain").write_bytes(data := random.integers(0, 4, width * count, np.uint8).tobytes())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(packing, "_PIECE", 256)
        packing.pack(Path("plain"), Path("packed"), width, "checksum")
    packed = mmap.mmap(-1, Path("packed").stat().st_size)
    packed[:] = Path("packed").read_bytes()
    assert packing.is_intact(packed, "checksum") and packing.unpack(packed)[:] == data
    packed[random.integers(len(packed))] ^= 1
    assert not packing.is_intact(packed, "checksum")


def test_no_answer_changes_and_the_default_ones_unpack_nothing(store, trained, monkeypatch):
    before, after = Recommender.open(trained), Recommender.open()
    with monkeypatch.context() as patch:
        patch.delattr(packing, "unpack")
        after.recommend("generated-3", weights="aroma=2")
        after.predict(["generated-3"], [4])
    for model in before.models:
        pd.testing.assert_frame_equal(*(each.recommend("generated-3", model=model) for each in (before, after)))
    assert tasteflow.compare()["models"] == tasteflow.compare(trained)["models"]
    assert "item_factors.npy.packed" in files_of(store, "fit:mf:served") & files_of(store, "fit:bayes-mf")
    assert files_of(store, "fit:mf:trial") == {"artifact.json", "facts.json", "dropped"}
    assert collect_garbage(store, 10, 30).bytes == 0


def test_a_dropped_fit_is_built_again_only_when_it_is_needed(store, train, reviews, trained):
    assert computed(train(reviews)) == set()
    settings = {"model": {"hybrid": {"new_share": 0.02}}}
    summary = train(reviews, **settings)
    assert {name for name in computed(summary) if name.startswith("fit") and "hybrid" not in name} == {
        "fit:ease:trial",
        "fit:bayes-mf:trial",
    }
    shutil.copytree(trained, "whole")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(compaction, "LEAST_BYTES", 10**9)
        assert train(reviews, "whole", **settings)["metrics"] == summary["metrics"]


def test_the_gate_and_forget_read_packed_versions(store, train, reviews):
    first = store.current()
    assert "no worse" in train(reviews[:-100])["gate"]["reason"]
    expected = Recommender.open(version=first).recommend("generated-4", model="mf")
    assert tasteflow.forget("generated-3")["removed_versions"] == []
    tasteflow.rollback()
    pd.testing.assert_frame_equal(Recommender.open().recommend("generated-4", model="mf"), expected)


def test_a_damaged_packed_file_is_refused_and_then_rebuilt(store, train, reviews):
    file = store.artifact(store.manifest(), "fit:mf:served").path / "item_factors.npy.packed"
    file.write_bytes(file.read_bytes()[1:])
    with pytest.raises(InputError, match="damaged"):
        Recommender.open().recommend("generated-3", model="mf")
    assert "fit:mf:served" in computed(train(reviews))
    assert len(Recommender.open().recommend("generated-3", model="mf")) == 10
