"""A compacted store gives the same answers, and the same cache hits where it can."""

import mmap
import shutil
from base64 import b64decode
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

FORMAT_4_FILE = (
    "KLUv/SAEIQAAAwUsLSi1L/0gBCEAAAAAAQF7InNpemUiOiA4LCAicGllY2UiOiA0MTk0MzA0LCAid2lkdGgiOiAyLCAibGVuZ3Ro"
    "cyI6IFsxMywgMTNdLCAic2hhMjU2IjogImNoZWNrc3VtIn0AAABUWJjOqg=="
)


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


def mapped(contents):
    packed = mmap.mmap(-1, len(contents))
    packed[:] = contents
    return packed


def packed_from(values, piece):
    Path("plain").write_bytes(values.tobytes())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(packing, "_PIECE", piece)
        packing.pack(Path("plain"), Path("packed"), values.dtype, "checksum")
    return mapped(Path("packed").read_bytes())


@given(
    dtype=st.sampled_from(["u1", "i2", "u4", "f4", "i8", "f8"]),
    count=st.integers(1, 700),
    least_step=st.sampled_from([-50, 0]),
    seed=st.integers(0, 99),
)
def test_packing_loses_nothing_and_notices_any_changed_byte(dtype, count, least_step, seed):
    random = np.random.default_rng(seed)
    values = (random.integers(least_step, 50, count).cumsum() % 1000 - 200).astype(dtype)
    packed = packed_from(values, 256)
    assert packing.is_intact(packed, "checksum") and packing.unpack(packed)[:] == values.tobytes()
    packed[random.integers(len(packed))] ^= 1
    assert not packing.is_intact(packed, "checksum")


def test_rows_of_ascending_items_pack_to_about_a_byte_each():
    items = np.sort(np.random.default_rng(0).integers(0, 10_000, (200, 300), np.uint32))
    assert len(packed_from(items, 1 << 20)) < 1.05 * items.size


def test_a_file_packed_in_format_4_is_read():
    packed = mapped(b64decode(FORMAT_4_FILE))
    assert packing.is_intact(packed, "checksum")
    assert np.frombuffer(packing.unpack(packed), "<u2").tolist() == [3, 5, 300, 301]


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
