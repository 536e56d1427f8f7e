"""`tasteflow up`, as a team uses it, on a machine with a proxy."""

import json
import os
import re
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import asdict, replace
from importlib.resources import files

import httpx
import psutil
import pytest
import yaml

from tasteflow import Recommender
from tasteflow.deployments.erasure import erase_runs_about
from tasteflow.store.freshness import Freshness
from tasteflow.store.versions import Store
from tests.deployments.hosting import ENDLESS, Site, listener, proxy_variables, wait_for
from tests.support import USER

SETTINGS = 'models = ["mf", "popular"]\n[data]\nsource = "r.csv"\n[schedule]\ntimezone = "Europe/Oslo"\n'
ODD_ID = "zoë_o'neil@example.org"


@pytest.fixture(scope="module")
def ratings(reviews):
    return reviews.replace({USER: {"generated-3": "1077", "generated-4": ODD_ID, "generated-5": "200"}})


@contextmanager
def hosted(ratings, folder):
    with listener() as (proxy, proxied):
        site = Site(folder, proxy_variables(proxy) | {"TOKEN": "the runner's"})
        site.config.write_text(SETTINGS)
        ratings[:5_700].to_csv(site.folder / "r.csv", index=False)
        site.first = json.loads(site.command("train", "--json").stdout)
        site.start()
        try:
            yield site
        finally:
            assert (site.stop(), proxied) == (0, [])


@pytest.fixture(scope="module")
def site(ratings, tmp_path_factory):
    """Shared by the tests that leave its settings, its data and its current version as they are."""
    with hosted(ratings, tmp_path_factory.mktemp("site")) as site:
        yield site


@pytest.fixture
def own_site(ratings, tmp_path):
    with hosted(ratings, tmp_path) as site:
        yield site


def test_earlier_runs_are_there_and_nobody_else_gets_in(site):
    assert (site.runs()[0]["state_name"], site.runs()[0]["deployment_id"]) == ("Completed", None)
    assert site.address.startswith("http://127.0.0.1:")
    assert httpx.post(f"{site.address}/api/flows/", json={"name": "x"}, trust_env=False).status_code == 401
    for origin, status in (("http://example.org", 403), ("null", 403), (site.address, 200)):
        assert site.api.post("flows/count", headers={"Origin": origin}).status_code == status

    subprocess.run(["chmod", "-R", "g+rwX", site.store], check=True)
    wait_for(lambda: (site.store / "prefect").stat().st_mode & 0o777 == 0o700)
    assert site.password not in site.log.read_text()


def test_the_api_comes_with_it_and_the_pages_link_to_each_other(site):
    link = wait_for(lambda: re.search(r"works once: (\S+)", site.log.read_text()))[1]
    with httpx.Client(base_url=link.partition("/signin")[0], trust_env=False, timeout=60) as visitor:
        visitor.get(link)
        assert visitor.get("/v1/about").json()["prefect_ui"] == site.address
        run = json.loads(site.command("trigger", "retrain", "--json").stdout)["flow_run"]
        [summary] = site.ask(
            "artifacts/filter", artifacts={"flow_run_id": {"any_": [run]}, "key": {"any_": ["summary"]}}
        )
        report = visitor.get(re.search(r"\[Open the report\]\(<(.*?)>\)", summary["data"])[1])
    assert f"tasteflow version {site.first['version']}" in report.text


def test_a_busy_port_or_a_dead_api_never_stops_the_schedule(ratings):
    ratings.to_csv("r.csv", index=False)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        site = Site(".", {"TASTEFLOW_SERVE__PORT": str(port := taken.getsockname()[1])})
        site.config.write_text(SETTINGS)
        site.start()
        wait_for(lambda: "The API waits for its port" in site.log.read_text())
        retrained = site.command("trigger", "retrain")
    try:
        assert retrained.returncode == 0 and site.log.read_text().count("waits for its port") == 1
        wait_for(lambda: "Answering from" in site.log.read_text())
        site.children("tasteflow serve")[0].kill()
        wait_for(lambda: site.log.read_text().count("Answering from") == 2)
        assert httpx.get(f"http://127.0.0.1:{port}/healthz", trust_env=False).json()["status"] == "ok"
    finally:
        assert site.stop() == 0
    socket.create_server(("127.0.0.1", port)).close()


def test_the_schedule_picks_up_new_rows_and_then_finds_nothing(own_site, ratings):
    site = own_site
    ratings[5_700:].to_csv(site.folder / "r.csv", mode="a", header=False, index=False)
    site.config.write_text(f'{SETTINGS}cron = "0 3 * * * *"'.replace("r.csv", "~nobody-at-all/r.csv"))
    wait_for(lambda: "has more than five fields" in site.log.read_text())
    site.config.write_text(f'{SETTINGS}cron = "0 3 29 2 *"')
    [schedule] = wait_for(lambda: site.deployment("retrain")["schedules"])
    assert (schedule["schedule"]["cron"], schedule["schedule"]["timezone"]) == ("0 3 29 2 *", "Europe/Oslo")

    site.schedule_every(5)
    wait_for(lambda: len(site.runs("COMPLETED", "FAILED")) >= 3)
    site.config.write_text(SETTINGS)
    wait_for(lambda: not site.runs("SCHEDULED", "PENDING", "RUNNING"))
    messages = [run["state"]["message"] for run in site.runs(tags={"all_": ["auto-scheduled"]})]
    version = Recommender.open(site.store).version
    assert version != site.first["version"]
    assert messages[0].startswith(f"Version {version} is current")
    assert messages[1].startswith("Nothing is new")


def test_a_source_that_has_stopped_is_published_and_then_ends_as_stale(site):
    day, store = 86_400, Store(site.store)
    fresh = (record := store.root / "freshness.json").read_text()
    nightly = replace(Freshness.first(store.manifest(), time.time() - 4 * day), changes=5, longest_pause=day)
    record.write_text(json.dumps(asdict(nightly)))
    (site.folder / "other.toml").write_text(f'{SETTINGS}[publish]\nto = "lists.jsonl"')
    result = site.command("trigger", "retrain", "--config", "other.toml", "--json")
    record.write_text(fresh)
    run = json.loads(result.stdout)
    assert (result.returncode, run["state"]) == (3, "Stale")
    assert "the source has not changed for 4.0 days" in run["message"]
    assert (site.folder / "lists.jsonl").stat().st_size
    summary = site.log_of(run["flow_run"])[0]
    for part in ("r.csv", "5,700 ratings", "newest rating", "Champions", "Nothing is new", "stale", ".html"):
        assert part in summary


def test_the_ui_takes_the_password_shows_a_run_and_gives_a_list(site, browser):
    run = site.runs()[0]
    tasks = site.ask("task_runs/filter", flow_runs={"id": {"any_": [run["id"]]}})
    ids = {task["name"]: task["id"] for task in tasks}
    upstream = {task["name"]: {each["id"] for each in task["task_inputs"].get("wait_for", ())} for task in tasks}
    assert {ids["fit:mf"], ids["split"]} <= upstream["evaluate:mf"]

    def look(page):
        page.set_default_timeout(60_000)
        page.goto(site.address)
        page.locator("input[type=password]").fill(site.password)
        page.keyboard.press("Enter")
        page.wait_for_url("**/dashboard*")

        page.goto(f"{site.address}/v2/runs/flow-run/{run['id']}")
        page.locator("canvas").first.wait_for()
        assert page.get_by_text("Summary of the retrain").first.bounding_box()["y"] < page.viewport_size["height"]
        if os.environ.get("SCREENSHOT"):
            page.wait_for_timeout(3_000)
            page.screenshot(path=os.environ["SCREENSHOT"])
        page.goto(f"{site.address}/v2/runs/flow-run/{run['id']}?tab=Artifacts")
        for key in ("summary", "comparison", "chart-accuracy", "data"):
            page.get_by_text(key, exact=True).first.wait_for()

        page.goto(f"{site.address}/v2/deployments/deployment/{site.deployment('recommend')['id']}/run")
        page.get_by_text("Which aspects matter").wait_for()
        page.locator("textarea").first.fill(ODD_ID)
        page.get_by_label(re.compile("^weights", re.IGNORECASE)).first.fill("aroma=2")
        page.get_by_role("button", name="Submit").click()
        [artifact] = wait_for(lambda: artifacts_about(site, "recommendations", "neil"))
        page.goto(f"{site.address}/v2/artifacts/artifact/{artifact['id']}")
        page.get_by_role("cell").first.wait_for()
        return page.inner_text("body")

    text = browser(look)
    assert all(name in text for name in Recommender.open(site.store).recommend(ODD_ID, weights="aroma=2")["name"])


def artifacts_about(site, key, word):
    found = site.ask("artifacts/filter", artifacts={"key": {"any_": [key]}})
    return [artifact for artifact in found if word in artifact["description"]]


def test_the_recommend_flow_takes_every_option(site):
    (site.folder / "never.csv").write_text("item\n7\n")
    options = {
        "n": 3,
        "where": "abv<7",
        "never_file": site.folder / "never.csv",
        "weights": "aroma=3",
        "blend": "aspects",
    }
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    result = site.command("trigger", "recommend", "--user", "newcomer", "--rated", "5=4.5", *flags, "--json")
    [table] = json.loads(result.stdout)["tables"]
    expected = Recommender.open(site.store).recommend("newcomer", ratings={5: 4.5}, **options)
    assert [row["item"] for row in table["rows"]] == expected["item"].tolist()


def test_prefects_command_can_name_a_user_by_number(site):
    site.run_as_documented("-m", "prefect", "deployment", "run", "recommend/tasteflow", "-p", "user=1077")
    [summary] = wait_for(lambda: artifacts_about(site, "summary", "for 1077"))
    wait_for(lambda: site.state(summary["flow_run_id"])["name"] == "Completed")


def test_runs_submitted_together_are_all_accepted(site):
    path = f"deployments/{site.deployment('compare')['id']}/create_flow_run"
    later = {"type": "SCHEDULED", "state_details": {"scheduled_time": "2999-01-01T00:00:00Z"}}
    body = {"state": later, "parameters": {"versions": 123456789012}}
    with ThreadPoolExecutor(8) as threads:
        answers = list(threads.map(lambda _: site.api.post(path, json=body), range(24)))
    assert {answer.status_code for answer in answers} == {201}
    assert len(site.runs("SCHEDULED")) == 24
    for answer in answers:
        site.api.delete(f"flow_runs/{answer.json()['id']}").raise_for_status()


@pytest.mark.parametrize(
    ("settings", "variables", "refusal"),
    [
        ('[data]\nsource = "http://127.0.0.1:9/r.csv?key=hunter2"', {}, "that the runner lacks"),
        ('[data]\nsource = "http://127.0.0.1:9/r.csv?${TOKEN}"', {"TOKEN": "mine"}, "runner holds differently"),
        ('store = "other"', {"PREFECT_API_URL": "{api}", "PREFECT_API_AUTH_STRING": "{password}"}, "serves the store"),
        ('store = "other"', {"PREFECT_API_URL": "{api}"}, "refused the password"),
    ],
)
def test_trigger_refuses_settings_that_the_runner_cannot_follow(site, settings, variables, refusal):
    (site.folder / "other.toml").write_text(settings)
    given = {name: value.format(api=f"{site.address}/api", password=site.password) for name, value in variables.items()}
    result = Site(site.folder, given).command("trigger", "retrain", "--config", "other.toml")
    assert (result.returncode, refusal in result.stderr) == (2, True), result.stderr


def test_a_cancelled_run_leaves_the_version(site):
    version, run = Recommender.open(site.store).version, site.start_endless_retrain()
    site.ask(f"flow_runs/{run}/set_state", state={"type": "CANCELLING"})  # what the UI's button sends
    wait_for(lambda: site.state(run)["type"] == "CANCELLED")
    assert Recommender.open(site.store).version == version


def test_a_retrain_that_hangs_is_stopped(site):
    (site.folder / "other.toml").write_text(f"{SETTINGS}max_hours = 0.002\n{ENDLESS}")
    result = site.command("trigger", "retrain", "--config", "other.toml", "--json")
    wait_for(lambda: not site.children("prefect.engine"))
    state = site.state(json.loads(result.stdout)["flow_run"])
    assert (result.returncode, state["name"], "raise max_hours" in state["message"]) == (1, "Crashed", True)


def test_the_manuals_automation_fires_on_a_hold_on_stale_data_and_on_a_failure(site, ratings, monkeypatch):
    version = Recommender.open(site.store).version
    ratings[:1_000].to_csv(site.folder / "few.csv", index=False)
    cases = {
        "HeldBack": (3, SETTINGS.replace("r.csv", "few.csv")),
        "Stale": (3, f"{SETTINGS}[gate]\nmax_age_days = 0"),
        "Failed": (2, SETTINGS.replace("r.csv", "missing.csv")),
    }
    with listener() as (address, alerts):
        monkeypatch.setitem(
            site.environment, "PREFECT_API_URL", f"{site.address}/api"
        )  # the password is found all the same
        site.add_the_manuals_automation(address)
        for state, (status, settings) in cases.items():
            (site.folder / "other.toml").write_text(settings)
            result = site.command("trigger", "retrain", "--config", "other.toml", "--json")
            run = json.loads(result.stdout)
            assert (result.returncode, run["state"]) == (status, state)
            [(_, body)] = wait_for(lambda: alerts)
            assert json.loads(body)["text"].startswith(f"Retrain {state}: {run['message'][:50]}")
            alerts.clear()
            log = site.log_of(run["flow_run"])
            assert log[0].startswith("Summary of")
            if state != "Failed":
                assert re.search(f"Version {version} is (still )?serving. Check", log[-1])
                assert not any("Traceback" in line or "Error" in line for line in log)
    assert Recommender.open(site.store).version == version


def test_erasing_users_leaves_no_trace_of_them_and_spares_the_retrains(own_site):
    site = own_site
    assert site.command("trigger", "retrain", "--seed", 1).returncode == 0
    for user in (ODD_ID, "1077"):
        assert site.command("trigger", "recommend", "--user", user).returncode == 0
    assert site.command("trigger", "recommend", "--user", ODD_ID[:-1]).returncode == 2  # "Nearest: ..."
    result = site.command("trigger", "rollback", "--reason", f"asked by\t{ODD_ID}.")
    assert (result.returncode, f"Version {site.first['version']} is current" in result.stdout) == (0, True)
    before = site.runs()

    def recorded():
        kept = [file for file in (site.store / "prefect").rglob("*") if file.is_file() and "ui" not in file.parts]
        return b"".join(file.read_bytes() for file in kept)

    assert b"neil" in recorded()
    assert erase_runs_about(Store(site.store), ["200", "10"]) == 0  # the data has 200 users, and n is 10
    assert erase_runs_about(Store(site.store), [ODD_ID, "1077"]) == 4
    assert b"neil" not in recorded()
    assert not re.search(rb'(for |": "?)1077\b', recorded())
    assert site.runs() == [run for run in before if run["deployment_id"] in (None, site.deployment("retrain")["id"])]

    # SIGTERM stops everything, and nothing comes back as the server closes its database.
    children = site.children()
    assert site.stop() == 0
    assert psutil.wait_procs(children, 10)[1] == []
    assert b"neil" not in recorded()
    assert not (site.store / "prefect/environment.json").exists()


def test_prefect_yaml_names_the_flows_that_up_serves():
    from prefect.flows import load_flow_from_entrypoint

    from tasteflow.deployments.parameters import FLOWS

    listed = yaml.safe_load(files("tasteflow.deployments").joinpath("prefect.yaml").read_text())["deployments"]
    assert tuple(load_flow_from_entrypoint(each["entrypoint"]).name for each in listed) == FLOWS
