"""Publishing to files. Tables are in tests/test_postgres.py."""

import gzip
import json
import os
import shutil
import stat
from pathlib import Path

import pandas as pd
import pytest

import tasteflow
from tasteflow import InputError
from tasteflow.cli import run
from tasteflow.errors import TransientError
from tasteflow.io.sinks.files import versions_in, write_tables
from tasteflow.kernels.arrays import as_table
from tasteflow.release import publishing
from tasteflow.reports.summary import describe_published
from tasteflow.store.versions import Store
from tests.support import write

ENDINGS = [".parquet", ".jsonl", ".jsonl.gz", ".csv", ".csv.gz"]
USERS = ["@bob", "-1", "007", "ann", 'zoë/"\\']
ITEMS = ["-8Qx_aZ", "=1+1", "-5", "007", "a", "b", "c", "d"]


@pytest.fixture(scope="module")
def two_versions(train, tmp_path_factory):
    """Each user has rated one item. The first two items are the most rated, so they lead every list."""
    folder = tmp_path_factory.mktemp("project")
    pairs = [*zip(USERS, ITEMS[2:], strict=False), *((f"fan{n}", item) for n in range(3) for item in ITEMS[:2])]
    for more in ([("fan0", "d")], [("fan0", "d"), ("fan1", "d")]):
        pd.DataFrame(pairs + more, columns=["user", "item"]).assign(rating=4).to_parquet(folder / "ratings.parquet")
        version = train(folder / "ratings.parquet", folder / "store", models=["popular"])["version"]
        tasteflow.promote(version, folder / "store")
    return folder


@pytest.fixture(autouse=True)
def store(two_versions, _in_own_folder):
    return Store(shutil.copytree(two_versions / "store", ".tasteflow"))


def publish_to(name, *settings):
    write("tasteflow.toml", "\n".join(["retries = 0", "[publish]", f'to = "{name}"', "n = 3", *settings]))
    return Path(name)


def read(path):
    if ".jsonl" in path.suffixes:
        with (gzip.open if path.suffix == ".gz" else open)(path, "rt") as lines:
            return pd.DataFrame(map(json.loads, lines))
    if ".csv" in path.suffixes:
        return pd.read_csv(path, dtype={"user": str, "item": str, "version": str})
    return pd.read_parquet(path)


def save(frame, path):
    if ".jsonl" in path.suffixes:
        frame.to_json(path, orient="records", lines=True)
    else:
        (frame.to_csv if ".csv" in path.suffixes else frame.to_parquet)(path, index=False)


@pytest.mark.parametrize("ending", [".jsonl", ".jsonl.gz"])
def test_json_lines_hold_what_parquet_holds(ending):
    path = publish_to("lists" + ending)
    published = tasteflow.publish()
    tasteflow.Recommender.open().export("expected.parquet", n=3)
    found, expected = read(path), read(Path("expected.parquet"))
    assert {*USERS} < set(found["user"])
    assert {*ITEMS[:2]} < set(found["item"])
    assert found["name"].tolist() == [None] * published["rows"]
    pd.testing.assert_frame_equal(found.astype(expected.dtypes), expected)
    assert describe_published(published).endswith(f"{path}.")


def test_predictions_are_written_as_json_lines(trained):
    write("pairs.csv", "user,item\ngenerated-3,007\n")
    assert run(["predict", "pairs.csv", "--out", "ratings.jsonl", "--store", str(trained)]) == 0
    row = json.loads(Path("ratings.jsonl").read_text())
    assert (row["item"], row["fallback"], type(row["rating"])) == ("007", True, float)


@pytest.mark.parametrize("ending", [".csv", ".csv.gz"])
def test_a_csv_leaves_out_the_ids_that_it_would_change(ending):
    path = publish_to("lists" + ending, 'visitors = "*"')
    published = tasteflow.publish()
    found = read(path)
    assert set(found["user"]) == {"*", *USERS[1:], "fan0", "fan1", "fan2"}
    assert {"-5", "007"} < set(found["item"]) <= set(ITEMS[2:])
    assert found["rank"].tolist() == [1, 2, 3] * 8
    assert (published["users_left_out"], published["items_left_out"]) == (1, 2)
    sentence = describe_published(published)
    assert all(words in sentence for words in ("1 user and 2 items", "JSON Lines", "Parquet", "PostgreSQL"))
    assert not any(each in sentence + json.dumps(published) for each in ("@bob", *ITEMS[:2]))


def test_what_the_filters_leave_out_is_not_blamed_on_the_csv():
    write("gone.csv", "user\n@bob\n")
    write("delisted.csv", "item\n-8Qx_aZ\n")
    publish_to("lists.csv", 'leave_out_users = "gone.csv"', 'never_file = "delisted.csv"')
    published = tasteflow.publish()
    assert (published["users_left_out"], published["items_left_out"]) == (0, 1)


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ('visitors = "@all"', "Choose another ID"),
        ("min_ratings = 3", "all the items.*JSON Lines"),
        ('leave_out_users = "all-but-bob.parquet"', "all the users.*JSON Lines"),
    ],
)
def test_a_csv_that_would_miss_its_purpose_is_refused(setting, message):
    pd.DataFrame({"user": [*USERS[1:], "fan0", "fan1", "fan2"]}).to_parquet("all-but-bob.parquet")
    path = publish_to("lists.csv", setting)
    with pytest.raises(InputError, match=message):
        tasteflow.publish()
    assert not path.exists()


@pytest.mark.parametrize("ending", ENDINGS)
def test_only_this_stores_lists_are_replaced(ending, store):
    path, ours = publish_to("orders" + ending), store.current()
    others = [
        lambda: save(pd.DataFrame({"order": [1]}), path),
        lambda: save(pd.DataFrame({"version": [ours, "0123456789ab"]}), path),
        lambda: save(pd.DataFrame({"item": ["a", "b"], "version": [ours, None]}), path),
        lambda: save(pd.DataFrame({"version": [2]}), path),
        lambda: path.write_text("one line of notes\n"),
        lambda: path.write_bytes(b"\xff\x00\xfe"),
    ]
    for make in others:
        make()
        before = path.read_bytes()
        with pytest.raises(InputError, match="tasteflow publish --replace"):
            tasteflow.publish()
        assert path.read_bytes() == before
    tasteflow.publish(replace=True)
    earlier = tasteflow.rollback()["version"]
    store.remove(ours)  # as `gc` does: the history still knows it
    save(pd.DataFrame({"name": ["two\nlines"], "version": [ours]}), path)
    tasteflow.publish()
    assert set(read(path)["version"]) == {earlier}


@pytest.mark.parametrize("ending", ENDINGS)
def test_an_empty_destination_is_replaced(ending):
    path = publish_to("lists" + ending)
    path.touch()
    tasteflow.publish()
    tasteflow.Recommender.open().export(path, only=[])
    assert tasteflow.publish()["rows"] == len(read(path)) > 0


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_version_that_looks_like_a_number_is_read_back_as_written(ending):
    versions = ["001234567890", "1234567890e1"]
    write_tables(Path("lists" + ending), [as_table({"version": pd.Series(versions).to_numpy(object)})])
    assert list(versions_in(Path("lists" + ending))) == versions


def test_the_command_replaces_when_told_but_never_an_input(capsys, two_versions):
    assert run(["publish"]) == 2
    assert "Nothing says where" in capsys.readouterr().err
    publish_to(write("orders.csv", "order\n1\n"))
    assert run(["publish"]) == 2
    assert run(["publish", "--replace", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["rows"] == len(read(Path("orders.csv")))

    source = publish_to(two_versions / "ratings.parquet")  # known only to the store: these settings name no source
    before = source.read_bytes()
    assert run(["publish", "--replace"]) == 2
    assert "is an input" in capsys.readouterr().err
    assert source.read_bytes() == before


def test_rollback_says_that_runs_are_now_held(capsys):
    assert run(["rollback"]) == 0
    assert "held until you run `tasteflow promote VERSION`" in capsys.readouterr().out


def test_a_publisher_that_hangs_does_not_hang_a_rollback(store, monkeypatch):
    monkeypatch.setattr(publishing, "_LOCK_SECONDS", 0.1)
    publish_to("lists.parquet")
    target = store.rollback_target()
    with store.locked("publishing"), pytest.raises(TransientError, match=f"{target} is now current.*still publishing"):
        tasteflow.rollback()
    assert store.current() == target


def test_a_publisher_catches_up_with_a_rollback_that_it_kept_waiting(store, monkeypatch):
    path, target, tables = publish_to("lists.parquet"), store.rollback_target(), publishing.in_tables

    def roll_back_meanwhile(export, workers, spread):
        if store.current() != target:
            store.record("rollback", target, "")
        return tables(export, workers)

    monkeypatch.setattr(publishing, "in_tables", roll_back_meanwhile)
    assert {tasteflow.publish()["version"]} == set(read(path)["version"]) == {target}


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_a_new_file_follows_the_umask():
    path, before = publish_to("site/lists.parquet"), os.umask(0o027)
    try:
        tasteflow.publish()
    finally:
        os.umask(before)
    assert (mode_of(path), mode_of(path.parent)) == (0o640, 0o750)


@pytest.mark.parametrize("ending", [".parquet", ".jsonl.gz"])
def test_a_file_keeps_its_mode_and_group_and_its_draft_is_no_more_open(ending, monkeypatch):
    path, tables, drafts = publish_to("lists" + ending), publishing.in_tables, []
    group = 4242 if os.geteuid() == 0 else os.getgroups()[-1]
    path.touch()
    os.chown(path, -1, group)
    path.chmod(0o640)

    def watching(*arguments):
        yield from tables(*arguments)
        drafts.extend(map(mode_of, Path().glob(".*.draft")))

    monkeypatch.setattr(publishing, "in_tables", watching)
    tasteflow.publish()
    assert (mode_of(path), path.stat().st_gid, drafts) == (0o640, group, [0o600])


def test_a_link_stays_and_its_target_is_what_is_checked_and_replaced(store):
    link, target = publish_to("lists.jsonl"), write("served.jsonl", '{"order": 1}\n')
    link.symlink_to(target)
    with pytest.raises(InputError, match="did not publish"):
        tasteflow.publish()
    tasteflow.publish(replace=True)
    assert link.is_symlink()
    assert set(read(target)["version"]) == {store.current()}
