"""Programs that outlive a server, and notebooks. Each runs in a process of its own."""

import sqlite3
import subprocess
import sys
from contextlib import contextmanager

import pytest
from jupyter_client.manager import run_kernel


@pytest.fixture(autouse=True)
def _source(reviews):
    reviews.to_csv("reviews.csv", index=False)


def run_program(program):
    command = [sys.executable, "-c", program]
    return subprocess.run(command, capture_output=True, text=True, timeout=240)


@contextmanager
def up():
    command = [sys.executable, "-m", "tasteflow", "up", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        try:
            process.stdout.readline()
            yield process
        finally:
            process.terminate()


def test_a_notebook_can_train_and_tune():
    cell = (
        "import tasteflow\n"
        "print(tasteflow.train('reviews.csv', models='bias', quiet=True)['promoted'])\n"
        "print(list(tasteflow.tune('reviews.csv', models='bias', trials=1, quiet=True)['models']))"
    )
    shown = []
    with run_kernel() as kernel:
        reply = kernel.execute_interactive(cell, output_hook=shown.append, timeout=240)["content"]
    assert reply["status"] == "ok", reply
    printed = [each["content"]["text"] for each in shown if each["content"].get("name") == "stdout"]
    assert "".join(printed) == "True\n['bias']\n"


def test_each_run_is_recorded_on_its_own_server():
    with up():
        result = run_program(
            "import tasteflow\n"
            "for store, model in (('.tasteflow', 'bias'), ('other', 'popular')):\n"
            "    tasteflow.train('reviews.csv', store, models=model, quiet=True)"
        )
    assert result.returncode == 0, result.stderr
    with sqlite3.connect("other/prefect/prefect.db") as database:
        assert ("fit:popular",) in database.execute("SELECT name FROM task_run").fetchall()


def test_a_program_ends_though_its_server_went_during_the_run():
    result = run_program(
        "import psutil, time, tasteflow\n"
        "from tasteflow.deployments import watchdog\n"
        "from tasteflow.io import ingestion\n"
        "def ingest(*arguments):\n"
        "    from prefect.runtime import flow_run\n"
        "    assert flow_run.id, 'This is only the head start.'\n"
        "    for child in psutil.Process().children():\n"
        "        child.kill()\n"
        "    time.sleep(3600)\n"
        "ingestion.ingest_into, watchdog.PATIENCE = ingest, 1\n"
        "try:\n"
        "    tasteflow.train('reviews.csv', models='popular', quiet=True)\n"
        "except ConnectionError as error:\n"
        "    print(error)"
    )
    assert result.stdout.startswith("Lost the Prefect server")
    assert "Traceback" not in result.stderr
