"""A file that cannot be examined is not taken for one that is missing. A link to itself is one, even to root."""

from pathlib import Path

import pytest

from tasteflow.config.loading import load_config
from tasteflow.io.sources.fetching import local_files
from tasteflow.store.places import Folder


def test_a_part_of_a_table_is_not_left_out():
    Path("parts").mkdir()
    Path("parts/1.csv").write_text("user,item,rating\n")
    Path("parts/2.csv").symlink_to("2.csv")
    with pytest.raises(OSError, match="2.csv"):
        local_files("parts")


def test_a_stores_history_does_not_start_again(tmp_path):
    Path("current.json").symlink_to("current.json")
    with pytest.raises(OSError, match="current.json"):
        Folder(tmp_path).update("current.json", lambda _: pytest.fail("It was read as empty."))


def test_settings_are_not_ignored():
    Path("tasteflow.toml").symlink_to("tasteflow.toml")
    with pytest.raises(OSError, match="tasteflow.toml"):
        load_config()
