"""A store on a real S3 server. Each other process has its own folder for copies, as if on another machine."""

import json
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import mkdtemp
from unittest.mock import Mock
from uuid import uuid4

import numpy as np
import pandas as pd
import pytest

import tasteflow
from benchmarks.clusters import started_cluster
from tasteflow import InputError, Recommender
from tasteflow.config.schema import Config
from tasteflow.errors import TransientError
from tasteflow.http.following import Follower
from tasteflow.store import artifacts, compaction, leases
from tasteflow.store.bucket import Bucket
from tasteflow.store.contents import save_arrays
from tasteflow.store.files import scratch_folder
from tasteflow.store.retention import collect_garbage
from tasteflow.store.versions import Store
from tests.deployments.hosting import wait_for
from tests.http.hosting import Served
from tests.support import checksums, computed, run_command, server_environment

KILL_POINTS = int(os.environ.get("KILL_POINTS", 3))
USER = "generated-103"

# Every lasting change is one of these calls, so counting them reaches each step of each stage.
STOP_AT_CHANGE = """
import os, signal, sys
from tasteflow.cli import main
from tasteflow.store import compaction, objects
left, compaction.LEAST_BYTES = int(sys.argv.pop(1)), 5_000
def counting(change):
    def counted(self, *arguments):
        global left
        if (left := left - 1) == 0:
            os.kill(os.getpid(), signal.SIGKILL)
        print("change", file=sys.stderr)
        return change(self, *arguments)
    return counted
for name in ("write", "swap", "delete", "upload"):
    setattr(objects.Objects, name, counting(getattr(objects.Objects, name)))
main()
"""


@pytest.fixture
def address(s3):
    return f"s3://exports/stores/{uuid4().hex} é"


def elsewhere(folder="."):
    """As on another machine, with no copies of the bucket's files."""
    return {"XDG_STATE_HOME": str(Path(mkdtemp(dir=folder)).resolve())}


def other_process(address):
    """With leases of its own."""
    return Bucket(address, "another")


def keys(s3, address):
    pages = s3.get_paginator("list_objects_v2").paginate(Bucket="exports", Prefix=address.split("/", 3)[3] + "/")
    return [each["Key"] for page in pages for each in page.get("Contents", ())]


def test_it_trains_and_answers_as_a_folder_does(train, reviews, trained, address, s3, monkeypatch):
    monkeypatch.setattr(compaction, "LEAST_BYTES", 5_000)
    summary = train(reviews, address, publish={"to": "lists.parquet"})
    assert (
        summary["version"] == Store(trained).current() and "This version is live" in Path(summary["report"]).read_text()
    )
    assert computed(train(reviews, address)) == set() and not Path("s3:").exists()
    for arguments in (["recommend", USER], ["recommend", USER, "--model", "mf"], ["similar", "4"], ["versions"]):
        theirs, ours = (run_command(*arguments, "--store", each, env=elsewhere()) for each in (address, trained))
        assert theirs.returncode == 0, theirs.stderr
        assert theirs.stdout == ours.stdout or (arguments == ["versions"] and summary["version"] in theirs.stdout)
    assert set(pd.read_parquet("lists.parquet")["version"]) == {summary["version"]}
    stored = keys(s3, address)
    assert any(key.endswith(".packed") for key in stored) and any(key.endswith("/dropped") for key in stored)
    assert not any(part in key for key in stored for part in ("/locks/", "/prefect", "/scratch/"))
    assert Store(address).root.parent.stat().st_mode & 0o077 == 0


def test_workers_need_no_shared_disk(train, reviews, trained, address, tmp_path):
    with started_cluster(tmp_path, workers=2) as cluster:
        summary = train(reviews, address, scheduler=cluster.scheduler.address)
        cluster.run(lambda: os.environ.update(AWS_ENDPOINT_URL=os.environ["AWS_ENDPOINT_URL"] + "/missing"))
        with pytest.raises(InputError, match="worker .* cannot write to s3://"):
            train(reviews, address, scheduler=cluster.scheduler.address)
    assert summary["version"] == Store(trained).current()
    assert checksums(address, "score") == checksums(trained, "score")
    assert len({path.relative_to(tmp_path).parts[0] for path in tmp_path.glob("state-*/**/*.npy")}) == 2


def test_serve_follows_it_and_forget_purges_every_copy(train, reviews, address, s3):
    first, second = (train(rows, address, models="bias")["version"] for rows in (reviews[:5_700], reviews))
    machine = elsewhere() | {"TASTEFLOW_SERVE__TOKEN": "a-token-of-my-own-choice"}

    def holders():
        folders = Path(machine["XDG_STATE_HOME"]), Store(address).root
        files = [file for folder in folders for file in folder.rglob("*") if file.is_file()]
        return [file for file in files if f'"{USER}"'.encode() in file.read_bytes()]

    with Served(address, env=machine) as server:
        assert (
            server.get("recommend", user=USER)["version"] == second and "is live" in server.client.get("/report").text
        )
        tasteflow.rollback(address)
        wait_for(lambda: server.health()["version"] == first)
        opened = Recommender.open(address)
        assert any(str(file).startswith(machine["XDG_STATE_HOME"]) for file in holders())
        tasteflow.forget(USER, address)
        with pytest.raises(InputError, match="Unknown user"):
            opened.recommend(USER)
        wait_for(lambda: server.get("recommend", user=USER)["visitor"])
        time.sleep(2)  # while it removes its copies, they cannot be listed reliably
        wait_for(lambda: not holders(), 20)
    for key in keys(s3, address):
        assert f'"{USER}"'.encode() not in s3.get_object(Bucket="exports", Key=key)["Body"].read()


def test_two_runs_at_once_leave_one_current_and_both_whole(prefect_server, train, reviews, address):
    for name, rows in (("a.csv", reviews), ("b.csv", reviews.sample(frac=1, random_state=0)), ("c.csv", reviews[50:])):
        rows.to_csv(name, index=False)

    def run(file):
        environment = server_environment(prefect_server) | elsewhere()
        return run_command("train", file, "--store", address, "--models", "bias,popular", "--json", env=environment)

    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(run, ["a.csv", "b.csv", "c.csv"]))
    assert {each.returncode for each in results} <= {0, 3}, [each.stderr for each in results]
    versions, store = {json.loads(each.stdout)["version"] for each in results}, Store(address)
    collect_garbage(store, 10, 30)
    assert len(versions) == 2 and store.current() in versions == set(store.version_ids())
    for manifest in store.manifests():
        assert all(artifacts.find(store.place, name, dropped_too=True) for name in manifest.artifacts.values())


def test_of_two_uploads_of_one_artifact_one_wins_whole(address, s3):
    first, second = other_process(address), other_process(address)

    def build(value, meanwhile=lambda: None):
        def fill(folder):
            meanwhile()
            save_arrays(folder, {"a": np.array([value]), "b": np.array([value])})
            return {}

        return fill

    artifacts.create(first, "fit-0", build(1, lambda: artifacts.create(second, "fit-0", build(2))))
    assert {name: each.tolist() for name, each in artifacts.find(first, "fit-0").open().arrays().items()} == {
        "a": [2],
        "b": [2],
    }


@pytest.fixture(scope="module")
def kill_at(prefect_server, reviews, train, s3, tmp_path_factory):
    """Runs a retrain over yesterday's version, and kills it at some share of its changes."""
    reviews.to_csv(file := tmp_path_factory.mktemp("kills") / "r.csv", index=False)
    settings = {"models": "bias", "keep_last": 0}

    def run(address, change):
        yesterday = train(reviews[:5_700], address, **settings)["version"]
        command = [sys.executable, "-c", STOP_AT_CHANGE, str(change), "train", file, "--store", address]
        environment = os.environ | server_environment(prefect_server) | elsewhere(file.parent)
        environment |= {"TASTEFLOW_MODELS": "bias"}
        return yesterday, subprocess.run(command, env=environment, capture_output=True, text=True)

    changes = run(f"s3://exports/stores/{uuid4().hex}", 0)[1].stderr.count("change")
    return lambda address, share: run(address, max(1, round(share * changes) - 2))


@pytest.mark.parametrize("point", range(KILL_POINTS))
def test_after_a_kill_a_version_answers_and_the_next_run_resumes(kill_at, train, reviews, address, monkeypatch, point):
    yesterday, killed = kill_at(address, (point + 1) / (KILL_POINTS + 0.3))
    assert killed.returncode == -signal.SIGKILL, killed.stderr
    assert len(Recommender.open(address).recommend(USER)) == 10
    monkeypatch.setattr(leases, "LEASE_SECONDS", 3)
    today, store = train(reviews, address, models="bias")["version"], Store(address)
    wait_for(lambda: collect_garbage(store, 10, 30))
    assert Recommender.open(address).version == today and store.rollback_target() == yesterday
    assert set(store.place.names("artifacts")) == {name for m in store.manifests() for name in m.artifacts.values()}
    uploads = {tuple(name.split("/")[:2]) for name in store.place.stamps("artifacts") if name.count("/") > 1}
    assert len(uploads) == len(store.place.names("artifacts"))


def test_a_lock_has_one_holder_and_gc_waits_for_runs(address):
    holders, most = [], []

    def take(_):
        with other_process(address).locked("pointer", shared=False, wait=True):
            holders.append(1)
            time.sleep(0.05)
            most.append(len(holders))
            holders.pop()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(take, range(12)))
    assert most == [1] * 12
    with Store(address).locked("running", shared=True), other_process(address).locked("running", True, False) as had:
        assert had and collect_garbage(Store(address), 0, 30) is None


def test_a_lease_lasts_while_it_is_renewed_and_a_stalled_holder_changes_nothing(address, monkeypatch):
    monkeypatch.setattr(leases, "LEASE_SECONDS", 3)
    store, rival = Store(address), other_process(address)
    with store.locked():
        time.sleep(5)
        with rival.locked("pointer", shared=False, wait=False) as had:
            assert not had
    monkeypatch.setattr(leases._Lease, "keep", lambda self: None)
    with store.locked():
        with rival.locked("pointer", shared=False, wait=True):
            pass
        with pytest.raises(TransientError, match="lock expired"):
            store.record("promote", "0" * 12, "Too late.")
    assert store.current() is None


def test_a_late_renewal_fails_while_a_rival_may_be_breaking_the_lease(address, s3, monkeypatch):
    monkeypatch.setattr(leases, "LEASE_SECONDS", 1)
    monkeypatch.setattr(leases._Lease, "keep", lambda self: None)
    with (store := Store(address)).locked():
        time.sleep(1)
        store.record("train", "a" * 12, "Late, but alone.")
        time.sleep(1)
        s3.put_object(Bucket="exports", Key=f"{address.split('/', 3)[3]}/locks/pointer/sole-rival", Body=b"")
        with pytest.raises(TransientError, match="lock expired"):
            store.record("promote", "b" * 12, "")
    assert store.current() == "a" * 12


def test_drafts_that_a_kill_left_on_a_machine_go_once_it_is_idle(address):
    store = Store(address)
    with scratch_folder(store.scratch) as in_use:
        (left := store.scratch / f"tasteflow-{uuid4().hex}-killed").mkdir()
        store.place.trim_copies(None)
        assert in_use.exists()
    store.place.trim_copies(None)
    assert not left.exists()


def test_the_pointer_moves_only_from_what_was_read(address):
    store = Store(address)
    store.record("train", "a" * 12, "")

    def overtaken(events):
        store.record("promote", "b" * 12, "")
        return events

    with pytest.raises(TransientError, match="Another process changed"):
        store.change_history(overtaken)
    assert store.current() == "b" * 12


def test_a_damaged_object_is_refused_and_rebuilt_and_a_damaged_copy_is_fetched_again(train, reviews, address, s3):
    train(reviews, address, models="bias")
    store, expected = Store(address), Recommender.open(address).recommend(USER)
    fit = store.artifact(store.manifest(), "fit:bias:served")
    (fit.path / "item_means.npy").unlink()
    (store.root / fit.folder / "item_means.npy").write_bytes(b"junk")
    pd.testing.assert_frame_equal(Recommender.open(address).recommend(USER), expected)
    s3.put_object(Bucket="exports", Key=f"{address.split('/', 3)[3]}/{fit.folder}/item_means.npy", Body=b"junk")
    assert "damaged" in run_command("recommend", USER, "--store", address, env=elsewhere()).stderr
    assert "fit:bias:served" in computed(train(reviews, address, models="bias"))
    assert run_command("recommend", USER, "--store", address, env=elsewhere()).returncode == 0


def test_a_refused_read_is_not_taken_for_damage_and_makes_serve_degraded(train, reviews, address, monkeypatch):
    assert Path(train(reviews, address, models="bias")["report"]).exists()
    store = Store(address)
    manifest, follower = store.manifest(), Follower(store, Config, Path("tasteflow.toml"), print)
    follower.look()
    with monkeypatch.context() as patch:
        for method in ("call_s3", "cat_file"):
            patch.setattr(store.place._objects._system, method, Mock(side_effect=PermissionError("Forbidden")))
        with pytest.raises(InputError, match="Check the AWS credentials on"):
            store.artifact(manifest, "split")
        time.sleep(0.6)  # for which it trusts its last look
        follower.look()
        assert follower.state.site and "cannot be reached" in str(follower.state.problems)
    follower.look()
    assert follower.state.site and not follower.state.problems


def test_a_folder_copied_to_a_bucket_opens(trained, address, s3):
    for file in (each for each in trained.rglob("*") if each.is_file()):
        key = f"{address.split('/', 3)[3]}/{file.relative_to(trained)}"
        s3.put_object(Bucket="exports", Key=key, Body=file.read_bytes())
    pd.testing.assert_frame_equal(*(Recommender.open(each).recommend(USER) for each in (address, trained)))


@pytest.mark.parametrize(
    ("store", "words"),
    [
        ("s3://no-such-bucket/x", "no bucket 'no-such-bucket'"),
        ("s3://exports/nothing-here", "no trained version in s3://exports/nothing-here"),
        ("s3://key:hunter2@exports/x", "with no keys in it"),
        ("gs://exports/x", "A store is a folder, or"),
    ],
)
def test_a_wrong_address_is_named(s3, store, words):
    with pytest.raises(InputError, match=words) as refused:
        Recommender.open(store)
    assert "hunter2" not in str(refused.value)
