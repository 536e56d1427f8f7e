"""Against a real scheduler and two worker processes."""

import json
import os
import pickle
import shutil
import signal
import subprocess
import sys
import time
from contextlib import ExitStack
from functools import partial
from types import SimpleNamespace

import dask
import numpy as np
import pandas as pd
import pytest
from distributed import Security

import tasteflow
from benchmarks.clusters import bytes_received, started_cluster
from tasteflow import InputError
from tasteflow.data import synthetic
from tasteflow.data.weights import Target
from tasteflow.store.versions import Store
from tasteflow.tasks.runtime.checks import check_cluster, check_memory
from tasteflow.tasks.runtime.compute import DataSize
from tasteflow.tasks.runtime.references import Prepared
from tests.deployments.hosting import wait_for
from tests.support import aisles, checksums, computed, fashions, purchases, run_command, write


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with started_cluster(tmp_path_factory.mktemp("cluster"), workers=2) as client:
        yield client


def kill_in_the_midst_of_a_task(client, worker=None, named=""):
    """One worker, once it has done a few."""

    def die(dask_worker):
        import threading

        def watch():
            state = dask_worker.state
            while state.executed_count < 10 or not any(named in str(each.key) for each in list(state.executing)):
                time.sleep(0.001)
            os.kill(os.getpid(), signal.SIGKILL)

        threading.Thread(target=watch, daemon=True).start()

    client.run(die, workers=[worker or min(client.nthreads())])


def test_tls_takes_its_certificates_from_dasks_config(train, reviews, trained, tmp_path):
    made = Security.temporary()
    certificate, key = (
        str(write(name, text)) for name, text in (("cert", made.tls_ca_file), ("key", made.tls_client_key))
    )
    tls = {"ca-file": certificate}
    for role in ("scheduler", "worker", "client"):
        tls |= {f"{role}.cert": certificate, f"{role}.key": key}
    config = {f"distributed.comm.tls.{name}": path for name, path in tls.items()}
    write("dask.yaml", json.dumps(dask.config.collect_env({f"DASK_{name}": path for name, path in config.items()})))
    with ExitStack() as stack:
        with dask.config.set(config):
            client = stack.enter_context(started_cluster(tmp_path, workers=1, protocol="tls"))
            assert client.scheduler.address.startswith("tls://")
            train(reviews, models="item-adjusted", scheduler=client.scheduler.address)
        assert list(client.run(lambda dask_worker: dask_worker.state.executed_count > 10).values()) == [True]
        assert checksums(".tasteflow", "fit:item-adjusted") == checksums(trained, "fit:item-adjusted")
        with pytest.raises(InputError, match="tls:// address needs certificates"):
            train(reviews, models="item-adjusted", scheduler=client.scheduler.address)


def test_tuning_on_a_cluster_finds_what_threads_do(prefect_server, reviews, cluster):
    on_threads, on_cluster = (
        tasteflow.tune(reviews, store, models="mf", trials=3, quiet=True, scheduler=scheduler)
        for store, scheduler in (("threads", None), ("cluster", cluster.scheduler.address))
    )
    assert on_cluster["models"] == on_threads["models"]
    assert computed(on_cluster) == computed(on_threads) >= {"fit:mf:1:trial", "fit:mf:3:trial"}


def test_work_side_by_side_never_gives_blas_its_threads_back():
    program = (
        "import threadpoolctl, tasteflow.tasks.runtime.graphs as graphs\n"
        "threads = lambda: print({pool['num_threads'] for pool in threadpoolctl.threadpool_info()}, end='')\n"
        "first, second = graphs._one_blas_thread, graphs._one_blas_thread\n"
        "threadpoolctl.threadpool_limits(2); first.__enter__(); second.__enter__(); first.__exit__(); threads()\n"
        "second.__exit__(); threads()"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "{1}{2}"


def test_losing_every_worker_ends_the_run_which_still_publishes(train, reviews, trained, tmp_path, monkeypatch):
    monkeypatch.setattr("tasteflow.tasks.runtime.cluster._COMEBACK_SECONDS", 1)
    shutil.copytree(trained, ".tasteflow")
    with started_cluster(tmp_path, workers=1) as client:
        kill_in_the_midst_of_a_task(client)
        with pytest.raises(ConnectionError, match="lost every worker"):
            train(reviews[1:], scheduler=client.scheduler.address, publish={"to": "lists.parquet", "where": "abv<8"})
    assert pd.read_parquet("lists.parquet")["user"].nunique() == 200


@pytest.mark.parametrize(
    ("stopped", "status", "message"),
    [
        ("scheduler", 1, "Lost the Dask scheduler. Run this again: finished stages are kept."),
        ("run", 130, "Interrupted."),
    ],
)
def test_a_stopped_cluster_run_ends_in_one_line_and_resumes(reviews, trained, tmp_path, stopped, status, message):
    reviews.to_csv("reviews.csv", index=False)
    with started_cluster(tmp_path, workers=1) as client:
        command = [sys.executable, "-m", "tasteflow", "train", "reviews.csv", "--scheduler", client.scheduler.address]
        as_in_a_terminal = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a background job ignores it
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, preexec_fn=as_in_a_terminal) as run:
            wait_for(lambda: list(Store(".tasteflow").artifacts.glob("evaluate-*")))
            if stopped == "scheduler":
                os.kill(client.run_on_scheduler(os.getpid), signal.SIGKILL)
            else:
                run.send_signal(signal.SIGINT)
            try:
                rest = run.communicate(timeout=180)[1]
            finally:
                run.kill()
    assert (run.returncode, rest.splitlines()[-1]) == (status, f"tasteflow: {message}"), rest
    assert "Traceback" not in rest
    assert json.loads(run_command("train", "reviews.csv", "--json").stdout)["version"] == Store(trained).current()


def test_a_worker_that_differs_is_named_at_the_start(train, reviews, cluster):
    def pretend(numpy):
        from tasteflow.tasks.runtime.compute import library_versions

        was, library_versions()["numpy"] = library_versions()["numpy"], numpy
        return was

    real = next(iter(cluster.run(pretend, "0.1").values()))
    with pytest.raises(InputError, match="has numpy 0.1, and this process has"):
        train(reviews, scheduler=cluster.scheduler.address)
    cluster.run(pretend, real)
    assert not list(Store(".tasteflow").artifacts.iterdir())


def test_a_cluster_gives_the_same_models_and_lists_though_a_worker_is_killed(train, reviews, trained, tmp_path, caplog):
    with started_cluster(tmp_path, workers=2) as cluster:  # of its own, so that every task counted is this run's
        kill_in_the_midst_of_a_task(cluster)
        summary = train(reviews, scheduler=cluster.scheduler.address)
        [survivor] = cluster.run(lambda dask_worker: dask_worker.state.executed_count).values()
    assert survivor > 100 and caplog.text.count("has gone. Others do its work again") == 1
    assert dask.config.get("scheduler", None) is None
    assert summary["version"] == Store(trained).current()
    for stage in summary["stages"]:
        if stage["name"].startswith(("fit", "evaluate", "score")):
            assert checksums(".tasteflow", stage["name"]) == checksums(trained, stage["name"]), stage["name"]


def treat_small_data_as_large(client, monkeypatch):
    def lower_the_bars(set_=setattr):
        import tasteflow.kernels.partitions
        import tasteflow.tasks.factorise
        import tasteflow.tasks.runtime.memory

        set_(tasteflow.tasks.factorise, "LEAST_RATINGS_TO_SPREAD", 0)
        set_(tasteflow.kernels.partitions, "RATINGS_PER_PARTITION", 1_000)
        set_(tasteflow.tasks.runtime.memory, "_PAGED_SHARE", 1e-6)
        set_(tasteflow.tasks.runtime.memory, "_HIGH_SHARE", 0)
        set_(tasteflow.tasks.runtime.memory, "_LEAST_GAIN", 0)

    client.run(lower_the_bars)
    lower_the_bars(monkeypatch.setattr)


def passes_run(client):
    count = lambda dask_worker: sum(str(event[0]).startswith("pass-") for event in dask_worker.state.log)  # noqa: E731
    return list(client.run(count).values())


@pytest.mark.parametrize("killed", [False, True])
def test_workers_read_their_own_partitions_and_give_the_same_models(train, reviews, tmp_path, monkeypatch, killed):
    with started_cluster(tmp_path, workers=2) as cluster:
        treat_small_data_as_large(cluster, monkeypatch)
        if killed:  # the first by address drives the stages, so this is the one that only helps
            kill_in_the_midst_of_a_task(cluster, max(cluster.nthreads()), "pass-")
        for model, own in (("ease", {"head": 50}), ("bayes-mf", {"sweeps": 15})):
            settings = {"models": model, "model": {model: own}}
            on_threads = train(reviews, f"threads-{model}", **settings)
            spread = train(reviews, model, scheduler=cluster.scheduler.address, **settings)
            assert spread["version"] == on_threads["version"]
            for stage in (f"fit:{model}:trial", f"fit:{model}:served"):
                assert checksums(model, stage) == checksums(f"threads-{model}", stage)
        counts = passes_run(cluster)
    assert len(counts) == 2 - killed and min(counts) > 10


def test_a_training_set_and_what_is_derived_from_it_travel_as_references(train):
    summary, store = train(fashions(), models="trending"), Store(".tasteflow")
    rows, sides = (store.artifact(store.manifest(), stage) for stage in ("reindex", "split"))
    prepared = Prepared(rows, sides, sides, Target.of(None, "half", summary["data"]["aspects"]), True, sides)
    data = prepared.side("served").unweighted().training_set(0)
    for each in (data, data.during(-np.inf, np.median(data.histories.times))):
        sent = pickle.dumps(each)
        assert len(sent) < each.histories.items.nbytes / 4
        np.testing.assert_array_equal(pickle.loads(sent).histories.times, each.histories.times)


def test_neither_the_flow_nor_the_scheduler_handles_the_ratings(train, cluster, monkeypatch):
    from tasteflow.store.contents import Contents

    read, opened = Contents.read, set()
    monkeypatch.setattr(Contents, "read", lambda self, name: opened.add(name) or read(self, name))
    monkeypatch.setattr("tasteflow.store.compaction.LEAST_BYTES", 10**9)  # packing reads every file, piece by piece
    ratings, before = synthetic.generate(300_000, 2_000, 600), bytes_received(cluster)
    assert train(ratings, models="item-cosine", scheduler=cluster.scheduler.address)["promoted"]
    assert "facts.json" in opened and not any(name.endswith(("ratings.npy", "items.npy")) for name in opened)
    assert 0 < bytes_received(cluster) - before < 0.25 * len(ratings) * 24


def test_filtered_lists_are_made_on_the_cluster_and_published_as_on_threads(train, reviews, cluster):
    for store, scheduler in (("threads", None), ("cluster", cluster.scheduler.address)):
        publish = {"to": f"{store}.parquet", "similar_to": f"{store}-similar.parquet", "where": "abv<8"}
        train(reviews, store, models="item-cosine", scheduler=scheduler, publish=publish)
    for ending in (".parquet", "-similar.parquet"):
        pd.testing.assert_frame_equal(pd.read_parquet(f"cluster{ending}"), pd.read_parquet(f"threads{ending}"))


def test_a_mistake_found_on_a_worker_is_told_as_it_is_on_threads(train, reviews, cluster):
    with pytest.raises(InputError, match="^A split by time needs"):
        train(reviews.drop(columns="review_time"), split={"by": "time"}, scheduler=cluster.scheduler.address)


def test_a_scheduler_without_tasteflow_and_too_little_memory_are_named(train, reviews, tmp_path):
    (tmp_path / "shadow/tasteflow").mkdir(parents=True)
    (tmp_path / "shadow/tasteflow/__init__.py").write_text("raise ImportError")
    for name, oddity, words in (
        ("bare", {"for_scheduler": {"PYTHONPATH": str(tmp_path / "shadow")}}, "scheduler does not have"),
        ("small", {"flags": ["--memory-limit", "700MB"]}, "may use 0.7 GB, and any run needs"),
    ):
        (tmp_path / name).mkdir()
        with started_cluster(tmp_path / name, 1, **oddity) as client, pytest.raises(InputError, match=words):
            train(reviews, scheduler=client.scheduler.address)
    assert not list(Store(".tasteflow").artifacts.iterdir())


def test_another_python_and_too_many_ratings_are_named(train, reviews, cluster, monkeypatch):
    with (
        monkeypatch.context() as patch,
        pytest.raises(InputError, match=r"runs Python 3.\d+, and this process runs 4.0"),
    ):
        patch.setattr("tasteflow.tasks.runtime.checks.sys", SimpleNamespace(version_info=(4, 0)))
        check_cluster(cluster, Store(".tasteflow"), [])
    with pytest.raises(InputError, match=r"000 ratings by 9 users need about .* Without mf, they need 5001.0 GB"):
        check_memory(cluster, DataSize(10**12, 9, 9, 5), ["mf"])


@pytest.mark.skipif(os.geteuid() or not shutil.which("setpriv"), reason="Needs root and setpriv")
@pytest.mark.parametrize(("may", "words"), [("dac_read_search", "cannot write to"), ("dac_override", "ID 65534")])
def test_a_worker_under_another_user_is_named(train, reviews, tmp_path, may, words):
    nobody = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", f"--inh-caps=+{may}"]
    tmp_path.chmod(0o777)
    with (
        started_cluster(tmp_path, 1, before_worker=[*nobody, f"--ambient-caps=+{may}"]) as client,
        pytest.raises(InputError, match=words),
    ):
        train(reviews, scheduler=client.scheduler.address)


def test_events_and_attributes_give_the_same_version_as_on_threads(cluster, train):
    on_threads = train(purchases(), "threads", items=aisles())
    spread = train(purchases(), "cluster", items=aisles(), scheduler=cluster.scheduler.address)
    assert (spread["version"], spread["metrics"]) == (on_threads["version"], on_threads["metrics"])
