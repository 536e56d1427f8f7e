"""Against a real scheduler and two worker processes."""

import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack

import pytest
from distributed import Client
from tests.support import checksums

from tasteflow import InputError
from tasteflow.store.versions import Store


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    shared = ["--scheduler-file", folder / "address.json", "--host", "127.0.0.1", "--no-dashboard"]
    shared += ["--dashboard-address", "127.0.0.1:0"]
    with ExitStack() as stack:

        def start(*arguments):
            command = [sys.executable, "-m", "dask", *arguments, *shared]
            process = subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL)
            stack.callback(process.wait)
            stack.callback(process.kill)

        start("scheduler", "--port", "0")
        for _ in range(2):
            start("worker", "--nthreads", "1", "--no-nanny", "--local-directory", folder)
        client = stack.enter_context(Client(scheduler_file=folder / "address.json", set_as_default=False, timeout=120))
        client.wait_for_workers(2, 120)
        yield client


def test_a_worker_that_differs_is_named_at_the_start(train, reviews, cluster):
    def pretend(numpy):
        from tasteflow.tasks import fingerprint

        was, fingerprint.installation()["numpy"] = fingerprint.installation()["numpy"], numpy
        return was

    real = next(iter(cluster.run(pretend, "0.1").values()))
    with pytest.raises(InputError, match="has numpy 0.1, and this process has"):
        train(reviews, scheduler=cluster.scheduler.address)
    cluster.run(pretend, real)
    assert not list(Store(".tasteflow").artifacts.iterdir())


def test_a_cluster_gives_the_same_models_and_lists_though_a_worker_is_killed(train, reviews, trained, cluster):
    def die_in_the_midst_of_a_task(dask_worker):
        import threading

        def watch():
            while not (dask_worker.state.executed_count >= 10 and dask_worker.state.executing):
                time.sleep(0.001)
            os.kill(os.getpid(), signal.SIGKILL)

        threading.Thread(target=watch, daemon=True).start()

    cluster.run(die_in_the_midst_of_a_task, workers=list(cluster.nthreads())[:1])
    summary = train(reviews, scheduler=cluster.scheduler.address)
    [survivor] = cluster.run(lambda dask_worker: dask_worker.state.executed_count).values()
    assert survivor > 100
    assert summary["version"] == Store(trained).current()
    for stage in summary["stages"]:
        if stage["name"].startswith(("fit", "evaluate", "score")):
            assert checksums(".tasteflow", stage["name"]) == checksums(trained, stage["name"]), stage["name"]
