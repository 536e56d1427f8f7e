import json
import os
import socket
import sqlite3
import subprocess
import sys
from collections import Counter
from pathlib import Path

import httpx
import psutil

from tasteflow.deployments import database
from tasteflow.deployments.erasure import erase_runs_about
from tasteflow.store.versions import Store
from tests.deployments.hosting import listener, proxy_variables
from tests.support import run_command, write


def test_every_task_is_recorded_and_nothing_leaves_the_machine(reviews):
    reviews.to_csv("reviews.csv", index=False)
    # Python runs this in the command and in its server. It notes and stops any use of another host.
    Path("sitecustomize.py").write_text(
        "import sys\n"
        "def watch(event, arguments):\n"
        "    if event in ('socket.getaddrinfo', 'socket.connect'):\n"
        "        host = arguments[1][0] if event == 'socket.connect' else arguments[0]\n"
        f"        with open({str(Path('hosts').absolute())!r}, 'a') as log:\n"
        "            print(host, file=log)\n"
        "        if host not in ('127.0.0.1', b'127.0.0.1'):\n"
        "            raise OSError('not loopback')\n"
        "sys.addaudithook(watch)\n"
    )
    environment = {
        "PYTHONPATH": str(Path.cwd()),
        "DO_NOT_TRACK": "",
        "PREFECT_SERVER_ANALYTICS_ENABLED": "true",
    }
    runs = [run_command("train", "reviews.csv", "--models", "bias", "--json", env=environment) for _ in range(2)]
    stages = len(json.loads(runs[0].stdout)["stages"])
    with sqlite3.connect(".tasteflow/prefect/prefect.db") as database:
        states = Counter(state for (state,) in database.execute("SELECT state_name FROM task_run"))
        flows = database.execute("SELECT state_name FROM flow_run").fetchall()
    assert states == {"Completed": stages + 2, "Cached": stages}  # the gate is never cached
    assert flows == [("Completed",)] * 2
    assert runs[1].stderr == ""
    assert set(Path("hosts").read_text().split()) <= {"127.0.0.1", "b'127.0.0.1'"}


def test_the_server_binds_loopback_and_needs_its_password(prefect_server):
    listening = [
        each for each in psutil.Process(prefect_server.process.pid).net_connections() if each.status == "LISTEN"
    ]
    assert {each.laddr.ip for each in listening} == {"127.0.0.1"}
    assert httpx.post(f"{prefect_server.api_url}/flow_runs/count", json={}).status_code == 401


def test_a_configured_server_that_is_down_is_named(reviews):
    reviews.to_csv("reviews.csv", index=False)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}/api"
        result = run_command("train", "reviews.csv", env={"PREFECT_API_URL": url})
    assert result.returncode == 2
    assert f"Cannot reach the Prefect server at {url}" in result.stderr


def test_a_program_with_many_open_files_can_train(reviews):
    reviews.to_csv("reviews.csv", index=False)
    program = (
        "import os, resource, tasteflow\n"
        "resource.setrlimit(resource.RLIMIT_NOFILE, (2048, 2048))\n"
        "held = [os.open(os.devnull, os.O_RDONLY) for _ in range(1100)]\n"
        "print(tasteflow.train('reviews.csv', models='popular')['promoted'])"
    )
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert result.stdout == "True\n", result.stderr
    assert Path(".tasteflow/prefect/prefect.db").exists()


def test_the_proxy_gets_the_source_and_nothing_of_prefects(reviews):
    with listener(reviews.to_csv(index=False).encode()) as (proxy, requests), listener() as (origin, direct):
        result = run_command("train", f"{origin}/r.csv", "--models", "popular", env=proxy_variables(proxy))
    assert (result.returncode, direct) == (0, []), result.stderr
    assert {line.split()[1] for line, _ in requests} == {f"{origin}/r.csv"}


def test_old_runs_are_pruned_and_a_user_in_a_failed_run_is_erased(reviews):
    reviews.to_csv("reviews.csv", index=False)
    write("bad.csv", "user\titem\trating\n" + "".join(f"zoe\t{item}\n" for item in range(9)) + "ann\t1\t5\n")
    program = (
        "import tasteflow\n"
        "from tasteflow.deployments import database\n"
        "database.RUNS_KEPT = 0\n"
        "tasteflow.train('reviews.csv', models='popular')\n"
        "tasteflow.train('bad.csv', models='popular')"
    )
    environment = os.environ | {"PREFECT_HOME": "home"}
    result = subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True, text=True)
    store = Store(".tasteflow")

    def recorded():
        return b"".join(file.read_bytes() for file in store.prefect_home.rglob("*") if file.is_file())

    assert "zoe" in result.stderr
    with database.open_database(store.prefect_home) as opened:
        assert opened.execute("SELECT state_name FROM flow_run").fetchall() == [("Failed",)]
    assert b"zoe" in recorded()
    assert [erase_runs_about(store, [user]) for user in ("zo", "zoe")] == [0, 1]
    assert b"zoe" not in recorded()
    assert not list(Path("home").glob("storage/*")) + list(store.prefect_home.glob("errors/*"))
    with database.open_database(store.prefect_home) as opened:
        for table in ("log", "artifact", "task_run_state", "events WHERE event != 'prefect.flow.created'"):
            assert opened.execute(f"SELECT count(*) FROM {table}").fetchone() == (0,)
