"""Against a real scheduler and two worker processes."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack
from functools import partial

import dask
import pytest
from distributed import Security

import tasteflow
from tasteflow import InputError
from tasteflow.store.versions import Store
from tests.deployments.hosting import wait_for
from tests.support import aisles, checksums, computed, purchases, run_command, write
from tests.tasks.clusters import started_cluster


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with started_cluster(tmp_path_factory.mktemp("cluster"), workers=2) as client:
        yield client


def kill_in_the_midst_of_a_task(client):
    """One worker, once it has done a few."""

    def die(dask_worker):
        import threading

        def watch():
            while not (dask_worker.state.executed_count >= 10 and dask_worker.state.executing):
                time.sleep(0.001)
            os.kill(os.getpid(), signal.SIGKILL)

        threading.Thread(target=watch, daemon=True).start()

    client.run(die, workers=list(client.nthreads())[:1])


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


def test_stages_side_by_side_never_give_blas_its_threads_back(cluster):
    program = (
        "import pathlib, threadpoolctl\n"
        "from tasteflow.tasks.runtime.cluster import connect\n"
        f"with connect({cluster.scheduler.address!r}, pathlib.Path.cwd()):\n"
        "    import tasteflow.models.ease.fit\n"
        "    print({pool['num_threads'] for pool in threadpoolctl.threadpool_info()})"
    )
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "2"}
    assert subprocess.check_output([sys.executable, "-c", program], env=environment, text=True) == "{1}\n"


def test_losing_every_worker_ends_the_run(train, reviews, tmp_path, monkeypatch):
    monkeypatch.setattr("tasteflow.tasks.runtime.cluster._COMEBACK_SECONDS", 1)
    with started_cluster(tmp_path, workers=1) as client:
        kill_in_the_midst_of_a_task(client)
        with pytest.raises(ConnectionError, match="lost every worker"):
            train(reviews, scheduler=client.scheduler.address)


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


def test_a_cluster_gives_the_same_models_and_lists_though_a_worker_is_killed(train, reviews, trained, tmp_path):
    with started_cluster(tmp_path, workers=2) as cluster:  # of its own, so that every task counted is this run's
        kill_in_the_midst_of_a_task(cluster)
        summary = train(reviews, scheduler=cluster.scheduler.address)
        [survivor] = cluster.run(lambda dask_worker: dask_worker.state.executed_count).values()
    assert survivor > 100
    assert dask.config.get("scheduler", None) is None
    assert summary["version"] == Store(trained).current()
    for stage in summary["stages"]:
        if stage["name"].startswith(("fit", "evaluate", "score")):
            assert checksums(".tasteflow", stage["name"]) == checksums(trained, stage["name"]), stage["name"]


def test_events_and_attributes_give_the_same_version_as_on_threads(cluster, train):
    on_threads = train(purchases(), "threads", items=aisles())
    spread = train(purchases(), "cluster", items=aisles(), scheduler=cluster.scheduler.address)
    assert (spread["version"], spread["metrics"]) == (on_threads["version"], on_threads["metrics"])
