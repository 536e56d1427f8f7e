import os
import stat
from pathlib import Path

import pytest

from tasteflow.store.files import replacing
from tasteflow.store.versions import Store
from tests.support import write


@pytest.fixture(autouse=True)
def _usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


def mode(path):
    return stat.S_IMODE(Path(path).stat().st_mode)


def test_a_new_store_is_its_owners_alone_and_stays_shared_once_opened():
    Store("deep/store").create()
    assert mode("deep/store") == 0o700
    Path("deep/store").chmod(0o750)
    Store("deep/store").create()
    assert (mode("deep/store"), mode("deep/store/artifacts")) == (0o750, 0o750)


def test_a_folder_that_was_there_keeps_its_mode_and_still_hides_the_ratings():
    Path("open").mkdir()
    store = Store("open")
    store.create()
    assert mode("open") == 0o755
    assert [mode(folder) & 0o007 for folder in store.root.iterdir()] == [0, 0, 0]


def test_a_replaced_file_keeps_its_mode_and_its_link():
    write("real.csv", "old").chmod(0o640)
    Path("link.csv").symlink_to("real.csv")
    with replacing(Path("link.csv")) as draft:
        draft.write_text("new")
        assert mode(draft) == 0o600
    assert (Path("link.csv").is_symlink(), Path("real.csv").read_text(), mode("real.csv")) == (True, "new", 0o640)
