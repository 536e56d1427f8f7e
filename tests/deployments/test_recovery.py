"""Runs, `up` and servers are killed, and the schedule goes on."""

import signal
import sqlite3
from contextlib import closing
from datetime import UTC, datetime

import psutil
import pytest

from tasteflow.deployments.server import start_server
from tests.deployments.hosting import ENDLESS, Site, listener, wait_for

SETTINGS = 'models = ["mf"]\n[data]\nsource = "r.csv"\n[schedule]\ncron = "0 3 29 2 *"\n'


@pytest.fixture
def site(reviews, tmp_path):
    site = Site(tmp_path)
    site.config.write_text(SETTINGS)
    (site.folder / "endless.toml").write_text(SETTINGS + ENDLESS)
    reviews.to_csv("r.csv", index=False)
    before = set(psutil.Process().children(recursive=True))
    yield site
    kill(set(psutil.Process().children(recursive=True)) - before)


@pytest.fixture
def webhook():
    with listener() as address_and_requests:
        yield address_and_requests


def kill(processes):
    for process in processes:
        process.kill()


def start_endless_train(site):
    """Returns once it has a run under way."""
    claims = set(site.store.glob("prefect/claims/*.lock"))
    process = site.spawn("train", "--config", "endless.toml", "--models", "mf")
    [claim] = wait_for(lambda: set(site.store.glob("prefect/claims/*.lock")) - claims)
    return process, claim.stem


def test_a_killed_train_is_marked_crashed_by_the_next(site):
    process, _ = start_endless_train(site)
    process.kill()
    assert site.command("train", "--models", "popular").returncode == 0
    with closing(sqlite3.connect(site.store / "prefect/prefect.db")) as database:
        states = database.execute("SELECT state_name FROM flow_run ORDER BY created").fetchall()
    assert states == [("Crashed",), ("Completed",)]


def test_up_survives_kills_and_makes_up_for_missed_runs_once(site, webhook):
    def due():
        return site.runs("SCHEDULED", next_scheduled_start_time={"before_": datetime.now(UTC).isoformat()})

    site.start()
    site.add_the_manuals_automation(webhook[0])
    run = site.start_endless_retrain()
    kill(site.children("prefect.engine"))
    wait_for(lambda: site.state(run)["name"] == "Crashed")

    # Runs come due while a retrain is slow.
    run, seen = site.start_endless_retrain(), set()
    site.schedule_every(3)
    wait_for(lambda: seen.update(each["id"] for each in due()) or len(seen) >= 3)
    wait_for(lambda: len(due()) == 1)
    assert [each["id"] for each in site.runs("PENDING", "RUNNING")] == [run]

    password = site.password
    kill([*site.children(), site.process])
    site.config.write_text(SETTINGS.replace('"mf"', '"popular"'))
    site.start()
    assert site.password == password
    assert site.state(run)["name"] == "Crashed"
    assert not site.ask("task_runs/filter", task_runs={"state": {"type": {"any_": ["RUNNING"]}}})
    [made_up] = wait_for(lambda: site.runs("COMPLETED"))
    assert made_up["parameters"]["config"]["models"] == ["popular"]
    assert due() + site.runs("PENDING", "RUNNING") == []
    wait_for(lambda: sum(b"Retrain Crashed" in body for _, body in webhook[1]) == 2)

    # Its server dies under a deployed run and a command's run.
    site.start_endless_retrain()
    [deployed], (command, own) = site.children("prefect.engine"), start_endless_train(site)
    site.wait_until_fitting(own)
    kill(site.children("deployments.server"))
    command.terminate()
    errors = command.communicate(timeout=60)[1]
    assert site.process.wait(60) == 1
    assert psutil.wait_procs([deployed], 60)[1] == []
    assert command.returncode == -signal.SIGTERM
    assert "The Prefect server stopped" in site.log.read_text().splitlines()[-1]
    assert "Traceback" not in errors + site.log.read_text()


def test_on_the_users_server_only_dead_runs_crash_and_old_deployments_go(site, tmp_path_factory):
    with start_server(tmp_path_factory.mktemp("theirs"), ("127.0.0.1", 0)) as server:
        server.wait_until_ready()
        site.start(server)
        flow = site.ask("flows/", name="theirs")
        theirs = site.ask("flow_runs/", flow_id=flow["id"], state={"type": "RUNNING"})["id"]
        dead, (command, live) = site.start_endless_retrain(), start_endless_train(site)
        site.wait_until_fitting(live)
        kill([*site.children(), site.process])

        site.start(server)
        assert [site.state(run)["name"] for run in (dead, live, theirs)] == ["Crashed", "Running", "Running"]
        command.kill()
        wait_for(lambda: site.state(live)["name"] == "Crashed")
        [made_up] = wait_for(lambda: site.runs("COMPLETED"))
        assert "catch-up" in made_up["tags"]

        # As at a reboot.
        stopped = site.start_endless_retrain()
        site.stop()
        site.start(server)
        assert site.state(stopped)["name"] == "Cancelled"
        wait_for(lambda: len(site.runs("COMPLETED")) == 2)

        site.stop()
        site.config.write_text(f'{SETTINGS}name = "renamed"')
        site.start(server)
        assert [each["name"] for each in site.ask("deployments/filter")] == ["renamed"] * 4

        # SIGTERM is obeyed though there is no server to report it to.
        site.start_endless_retrain()
        [deployed] = site.children("prefect.engine")
        server.process.kill()
        deployed.send_signal(signal.SIGTERM)
        assert psutil.wait_procs([deployed], 60)[1] == []
        assert site.stop() == 0
        assert "Traceback" not in site.log.read_text()
