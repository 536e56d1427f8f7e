"""`tasteflow up`, as a team uses it. The tests share one server, and run in order."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from importlib.resources import files
from types import SimpleNamespace

import httpx
import psutil
import pytest
import yaml
from tests.support import run_command

from tasteflow import Recommender

SETTINGS = 'models = ["mf", "popular"]\n[data]\nsource = "r.csv"\n[schedule]\ntimezone = "Europe/Oslo"\n'


def wait_for(find, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := find()):
        assert time.monotonic() < deadline
        time.sleep(0.3)
    return found


@pytest.fixture(scope="module")
def site(reviews, tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    config = folder / "tasteflow.toml"
    config.write_text(f'store = ".tasteflow"\n{SETTINGS}')
    reviews[:5_700].to_csv(folder / "r.csv", index=False)
    first = json.loads(run_command("train", "--config", config, "--json").stdout)
    with (folder / "up.log").open("w") as log:
        command = [sys.executable, "-m", "tasteflow", "up", "--port", "0"]
        process = subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, stderr=log, text=True)
    address = process.stdout.readline().split()[-1]

    def ask(path, **body):
        return httpx.post(f"{address}/api/{path}", json=body).raise_for_status().json()

    def runs(**filters):
        return ask("flow_runs/filter", flow_runs=filters, sort="EXPECTED_START_TIME_ASC")

    yield SimpleNamespace(
        folder=folder, config=config, first=first, process=process, address=address, ask=ask, runs=runs
    )
    if process.poll() is None:
        process.terminate()
    process.communicate(timeout=60)


def test_earlier_runs_are_there_and_no_other_origin_gets_in(site):
    assert [run["state_name"] for run in site.runs()] == ["Completed"]
    assert site.address.startswith("http://127.0.0.1:")
    for headers in ({"Origin": "http://example.org"}, {"Origin": "null"}, {"Host": "example.org"}):
        assert httpx.post(f"{site.address}/api/flows/", json={"name": "x"}, headers=headers).status_code == 403
    assert httpx.get(f"{site.address}/api/health", headers={"Origin": site.address}).status_code == 200


def test_the_schedule_picks_up_new_rows_and_then_finds_nothing(site, reviews):
    reviews[5_700:].to_csv(site.folder / "r.csv", mode="a", header=False, index=False)
    site.config.write_text(f'store = ".tasteflow"\n{SETTINGS}cron = "* * * * * */12"')  # the sixth field is seconds

    def scheduled():
        done = site.runs(tags={"all_": ["auto-scheduled"]}, state={"type": {"any_": ["COMPLETED", "FAILED"]}})
        return done if len(done) >= 2 else None

    messages = [run["state"]["message"] for run in sorted(wait_for(scheduled), key=lambda run: run["start_time"])]
    site.config.write_text(f'store = ".tasteflow"\n{SETTINGS}')
    version = Recommender.open(site.folder / ".tasteflow").version
    assert version != site.first["version"]
    assert messages[0].startswith(f"Version {version} is current")
    assert messages[1].startswith("Nothing is new")
    wait_for(lambda: not httpx.get(f"{site.address}/api/deployments/name/retrain/tasteflow").json()["schedules"])

    def idle():
        """On a slow machine runs come due faster than they end, so those still queued are dropped."""
        for run in site.runs(state={"type": {"any_": ["SCHEDULED"]}}):
            httpx.delete(f"{site.address}/api/flow_runs/{run['id']}")
        return not site.runs(state={"type": {"any_": ["SCHEDULED", "PENDING", "RUNNING"]}})

    wait_for(idle)


def test_the_ui_shows_a_run_and_its_form_gives_a_list(site, browser):
    run = next(run for run in site.runs() if "no worse" in run["state"]["message"])
    tasks = site.ask("task_runs/filter", flow_runs={"id": {"any_": [run["id"]]}})
    ids = {task["name"]: task["id"] for task in tasks}
    upstream = {task["name"]: {each["id"] for each in task["task_inputs"].get("wait_for", ())} for task in tasks}
    assert {ids["fit:mf"], ids["split"]} <= upstream["evaluate:mf"]
    deployment = httpx.get(f"{site.address}/api/deployments/name/recommend/tasteflow").json()

    def look(page):
        page.set_default_timeout(60_000)
        page.goto(f"{site.address}/v2/runs/flow-run/{run['id']}?tab=Artifacts")
        page.locator("canvas").first.wait_for()
        for key in ("comparison", "gate", "chart-accuracy", "data"):
            page.get_by_text(key, exact=True).first.wait_for()
        if os.environ.get("SCREENSHOT"):
            page.wait_for_timeout(3_000)
            page.screenshot(path=os.environ["SCREENSHOT"])

        page.goto(f"{site.address}/v2/deployments/deployment/{deployment['id']}/run")
        page.get_by_text("Which aspects matter").wait_for()
        page.get_by_label(re.compile("^user", re.IGNORECASE)).first.fill("generated-3")
        page.get_by_label(re.compile("^weights", re.IGNORECASE)).first.fill("aroma=2")
        page.get_by_role("button", name="Submit").click()
        [artifact] = wait_for(lambda: site.ask("artifacts/filter", artifacts={"key": {"any_": ["recommendations"]}}))
        page.goto(f"{site.address}/v2/artifacts/artifact/{artifact['id']}")
        page.get_by_role("cell").first.wait_for()
        return page.inner_text("body")

    text = browser(look)
    expected = Recommender.open(site.folder / ".tasteflow").recommend("generated-3", weights="aroma=2")
    assert all(name in text for name in expected["name"])


def test_cancelling_leaves_the_version_and_a_hold_fails_the_run(site, reviews):
    version = Recommender.open(site.folder / ".tasteflow").version
    slow = site.folder / "slow.toml"
    slow.write_text(f'store = ".tasteflow"\n{SETTINGS}[model.mf]\nepochs = 5000000')
    started = json.loads(run_command("trigger", "retrain", "--seed", 1, "--no-wait", "--json", "--config", slow).stdout)
    own = {"id": {"any_": [started["flow_run"]]}}
    wait_for(lambda: site.ask("task_runs/filter", flow_runs=own, task_runs={"name": {"like_": "fit:mf"}}))
    site.ask(f"flow_runs/{started['flow_run']}/set_state", state={"type": "CANCELLING"})  # what the UI's button sends
    wait_for(lambda: site.runs(**own, state={"type": {"any_": ["CANCELLED"]}}))

    reviews[:1_000].to_csv(site.folder / "r.csv", index=False)
    held = run_command("train", "--config", site.config)
    assert held.returncode == 3
    [run] = site.runs(state={"name": {"any_": ["HeldBack"]}})
    assert run["state_type"] == "FAILED"
    assert run["state"]["message"] in held.stdout
    assert Recommender.open(site.folder / ".tasteflow").version == version


def test_trigger_follows_a_run_and_sigterm_stops_everything(site):
    result = run_command("trigger", "rollback", "--reason", "testing", "--config", site.config)
    assert (result.returncode, f"Version {site.first['version']} is current" in result.stdout) == (0, True)
    children = psutil.Process(site.process.pid).children(recursive=True)
    site.process.send_signal(signal.SIGTERM)
    assert site.process.wait(60) == 0
    assert psutil.wait_procs(children, 10)[1] == []


def test_another_interface_needs_a_password():
    from tasteflow.deployments.server import start_server

    from tasteflow.errors import InputError
    from tasteflow.store.versions import Store

    with (
        pytest.raises(InputError, match="PREFECT_SERVER_API_AUTH_STRING"),
        start_server(Store(".").prefect_home, ("0.0.0.0", 0)),
    ):
        pass


def test_prefect_yaml_names_the_flows_that_up_serves():
    from prefect.flows import load_flow_from_entrypoint
    from tasteflow.deployments.trigger import FLOWS

    listed = yaml.safe_load(files("tasteflow.deployments").joinpath("prefect.yaml").read_text())["deployments"]
    assert tuple(load_flow_from_entrypoint(each["entrypoint"]).name for each in listed) == FLOWS
