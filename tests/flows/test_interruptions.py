"""Whatever stops a run, the current version answers throughout, and the next run resumes.

KILL_POINTS sets how many places a run is killed at; `make kill-test` tries 30.
"""

import json
import os
import shutil
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pandas as pd
import pytest

from tasteflow import Recommender
from tasteflow.io.formats import loading
from tasteflow.store.versions import Store
from tests.support import computed, server_environment, write

KILL_POINTS = int(os.environ.get("KILL_POINTS", 3))

# Every lasting write is followed by a sync, so counting those reaches each step of each stage.
STOP_AT_SYNC = """
import os, resource, signal, sys
from tasteflow.cli import main
how, left, sync = sys.argv.pop(1), int(sys.argv.pop(1)), os.fsync
def counting(descriptor):
    global left
    left -= 1
    if left == 0 and how == "full":
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))
    elif left == 0:
        os.kill(os.getpid(), getattr(signal, how))
    sync(descriptor)
os.fsync = counting
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
main()
"""


@pytest.fixture(scope="module")
def site(train, reviews, tmp_path_factory):
    """A folder with yesterday's version and today's file; both days' answers; and today's run's syncs."""
    folder = tmp_path_factory.mktemp("site")
    (folder / "tasteflow.toml").write_text(
        'models = ["bias"]\n[data]\nsource = "r.csv"\n[publish]\nto = "lists.parquet"'
    )
    reviews[:5_700].to_csv(folder / "r.csv", index=False)
    train(None, folder / ".tasteflow", config=folder / "tasteflow.toml")
    reviews.to_csv(folder / "r.csv", index=False)
    later, syncs = Path(shutil.copytree(folder, tmp_path_factory.mktemp("later") / "site")), []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "fsync", syncs.append)
        train(None, later / ".tasteflow", config=later / "tasteflow.toml")
    opened = [Recommender.open(each / ".tasteflow") for each in (folder, later)]
    return folder, {each.version: each.recommend("generated-3") for each in opened}, len(syncs)


@pytest.fixture
def watched(site):
    """Works in a copy of the site, with a reader that opens and queries it all the while."""
    folder, answers, _ = site
    shutil.copytree(folder, ".", dirs_exist_ok=True)
    store, lists, stop, checks = Path(".tasteflow").absolute(), Path("lists.parquet").absolute(), threading.Event(), []

    def read():
        while not stop.wait(0.1):
            try:
                recommender = Recommender.open(store)
                pd.testing.assert_frame_equal(recommender.recommend("generated-3"), answers[recommender.version])
                with lists.open("rb") as file:
                    checks.append(pd.read_parquet(file).groupby("user").size().eq(10).all())
            except Exception as error:
                checks.append(error)

    reader = threading.Thread(target=read)
    reader.start()
    yield
    stop.set()
    reader.join()
    assert set(checks) == {True}


def start(server, how="SIGKILL", at=0):
    command = [sys.executable, "-c", STOP_AT_SYNC, how, str(at), "train", "--json"]
    environment = os.environ | server_environment(server)
    return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def assert_resumes(train, site, errors):
    finished = {line.split()[0] for line in errors.splitlines() if line.endswith(" s")}
    summary = train(None)
    assert not finished & computed(summary)
    assert summary["version"] == Recommender.open().version == list(site[1])[1]
    assert set(pd.read_parquet("lists.parquet")["version"]) == {summary["version"]}
    assert list(Store(".tasteflow").scratch.iterdir()) == []


@pytest.mark.parametrize("point", range(KILL_POINTS))
def test_sigkill(train, site, watched, prefect_server, point):
    # Half of the points are the last syncs: the manifest's, the pointer's and the published lists'.
    syncs, spread = site[2], KILL_POINTS - KILL_POINTS // 2
    at = 1 + point * (syncs - 20) // spread if point < spread else syncs - (point - spread + 2) % (KILL_POINTS // 2 + 2)
    process = start(prefect_server, "SIGKILL", at)
    _, errors = process.communicate()
    assert process.returncode == -signal.SIGKILL
    assert_resumes(train, site, errors)


@pytest.mark.parametrize(("how", "status", "message"), [("SIGINT", 130, "Interrupted"), ("full", 1, "too large")])
def test_ctrl_c_and_a_full_disk(train, site, watched, prefect_server, how, status, message):
    process = start(prefect_server, how, site[2] // 2)
    _, errors = process.communicate()
    assert process.returncode == status
    assert "Traceback" not in errors, errors[-1500:]
    assert message in errors.splitlines()[-1]
    assert Recommender.open().version == next(iter(site[1]))
    assert_resumes(train, site, errors)


def test_two_runs_at_once(train, site, watched, prefect_server):
    processes = [start(prefect_server) for _ in range(2)]
    outcomes = sorted(json.loads(process.communicate()[0])["gate"]["outcome"] for process in processes)
    assert outcomes == ["promoted", "unchanged"]
    assert_resumes(train, site, "")


def test_a_run_does_not_override_a_move_made_while_it_ran(train, site, watched, monkeypatch):
    import tasteflow
    from tasteflow.flows import retrain

    first, report = next(iter(site[1])), retrain.report
    monkeypatch.setattr(retrain, "report", lambda *given: (tasteflow.promote(first), report(*given)))
    assert train(None)["gate"]["outcome"] == "superseded"
    assert Recommender.open().version == first


def test_a_source_that_changes_while_it_is_read_is_read_again(train, site, watched, monkeypatch):
    whole, load = Path("r.csv").read_text(), loading.load_table
    write("r.csv", whole[: whole.index("\n", len(whole) * 9 // 10) + 1])
    monkeypatch.setattr("tasteflow.api._SMALL_FILE", 0)  # so that the flow is the first to read it

    def load_then_finish_writing(*arguments):
        monkeypatch.setattr(loading, "load_table", load)
        loaded = load(*arguments)
        write("r.csv", whole)
        return loaded

    monkeypatch.setattr(loading, "load_table", load_then_finish_writing)
    assert train(None)["version"] == list(site[1])[1]
