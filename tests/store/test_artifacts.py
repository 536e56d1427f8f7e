import os
import shutil

import numpy as np
import pytest

from tasteflow.store import artifacts
from tasteflow.store.contents import DamagedArtifact, save_arrays
from tasteflow.store.places import Folder


def build(folder):
    save_arrays(folder / "part", {"numbers": np.arange(6).reshape(2, 3), "none": np.empty((0, 4))})
    return {"size": 6}


@pytest.fixture
def place(tmp_path):
    (folder := Folder(tmp_path / "store")).create()
    return folder


def made(place, build=build):
    artifacts.create(place, "made", build)
    return artifacts.find(place, "made")


@pytest.fixture
def artifact(place):
    return made(place)


def flip_a_byte(path):
    before = path.stat()
    path.write_bytes(path.read_bytes()[:-1] + b"\x07")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


DAMAGE = {
    "flipped byte": lambda root: flip_a_byte(root / "part/numbers.npy"),
    "emptied file": lambda root: (root / "part/numbers.npy").write_bytes(b""),
    "deleted file": lambda root: (root / "part/numbers.npy").unlink(),
    "stray file": lambda root: (root / "part/more.npy").write_bytes(b"x"),
    "edited facts": lambda root: (root / "facts.json").write_text('{"size": 7}'),
    "broken index": lambda root: (root / "artifact.json").write_text("[]"),
    "deleted folder": shutil.rmtree,
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_is_noticed_and_rebuilt(artifact, place, damage):
    DAMAGE[damage](artifact.path)
    assert artifacts.find(place, "made") is None
    assert made(place).digest == artifact.digest
    assert artifacts.find(place, "made").facts == {"size": 6}


def test_a_reader_refuses_damaged_bytes(artifact):
    flip_a_byte(artifact.path / "part/numbers.npy")
    with pytest.raises(DamagedArtifact, match="Train again"):
        artifact.open().array("part/numbers")


def test_a_copy_is_intact(artifact, place, tmp_path):
    assert artifacts.find(Folder(shutil.copytree(place.root, tmp_path / "copy")), "made").digest == artifact.digest


def test_opened_contents_outlive_their_files(artifact):
    contents = artifact.part("part").open()
    shutil.rmtree(artifact.path)
    assert {name: array.shape for name, array in contents.arrays().items()} == {
        "numbers": (2, 3),
        "none": (0, 4),
    }
    assert contents.array("numbers").sum() == 15


def test_a_failed_build_leaves_nothing(place):
    with pytest.raises(ZeroDivisionError):
        made(place, lambda folder: build(folder) | {"bad": 1 / 0})
    assert {path.name for path in place.root.rglob("*")} == {"artifacts", "scratch", "versions"}


@pytest.mark.parametrize("array", [np.arange(6.0).reshape(2, 3), np.zeros((0, 4), np.uint32), np.array([True, False])])
def test_an_array_is_read_as_it_was_saved(place, array):
    def build(folder):
        save_arrays(folder, {"values": array})
        return {}

    np.testing.assert_array_equal(made(place, build).open().array("values"), array, strict=True)
