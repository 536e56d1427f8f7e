"""The API's answers, its refusals, and who may ask."""

import json
import os
import re
import socket
import time
from pathlib import Path

import httpx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from prometheus_client.parser import text_string_to_metric_families

from tasteflow import Recommender
from tasteflow.cli import run
from tasteflow.config.loading import load_config
from tasteflow.errors import InputError
from tasteflow.http.credentials import LINK_SECONDS, SESSION_SECONDS
from tasteflow.http.requests import MOST_BYTES, RecommendQuery
from tests.http.hosting import Served
from tests.support import ITEM, aisles, purchases

USER = "generated-7"


@pytest.fixture
def printed(trained, capsys):
    def command(*arguments):
        assert run([*arguments, "--json", "--store", str(trained)]) == 0
        return json.loads(capsys.readouterr().out)

    return command


@pytest.mark.parametrize(
    ("query", "flags"),
    [
        ({}, []),
        ({"user": USER, "n": 3, "weights": "aroma=2"}, [USER, "-n", "3", "--weights", "aroma=2"]),
        ({"user": [USER, "generated-8"], "model": "mf"}, [USER, "generated-8", "--model", "mf"]),
        ({"where": ["style=IPA|Stout", "abv<7"]}, ["--where", "style=IPA|Stout", "--where", "abv<7"]),
        ({"user": USER, "most_per": "style=1", "never": 3}, [USER, "--most-per", "style=1", "--never", "3"]),
        ({"rated": ["4=5", "9=1,aroma=2"], "repeats": True}, ["--rated", "4=5", "--rated", "9=1,aroma=2", "--repeats"]),
    ],
)
def test_get_and_post_answer_as_the_command_does(served, printed, query, flags):
    expected = printed("recommend", *flags)
    assert expected["items"]
    for answer in (served.get("recommend", **query), served.post("recommend", **query)):
        assert {key: answer[key] for key in expected} == expected


def test_similar_and_predict_answer_as_their_commands_do(served, printed):
    similar = served.get("similar", item=4, min_ratings=30)
    assert similar == printed("similar", "4", "--min-ratings", "30") | {"warnings": []}
    assert served.get("similar", item=4)["items"] == printed("similar", "4")["items"]
    predicted = served.post("predict", users=USER, items=[4], weights={"taste": 3})
    assert predicted == printed("predict", USER, "4", "--weights", "taste=3") | {"warnings": []}


def test_json_takes_what_python_takes(served, trained):
    options = {"ratings": {"4": 5, "9": {"overall": 2, "aroma": 4}}, "weights": {"taste": 2}}
    options |= {"where": {"style": ["IPA", "Gose"]}, "most_per": {"style": 3}}
    assert served.listed(user=USER, **options) == Recommender.open(trained).recommend(USER, **options)["item"].tolist()


def test_an_unknown_user_gets_the_visitors_list_and_no_hint_of_other_users(served):
    unknown, known = served.get("recommend", user="generated-7x"), served.get("recommend", user=USER)
    assert [row["item"] for row in unknown["items"]] == served.listed()
    assert (unknown["visitor"], unknown["unknown_users"]) == (True, ["generated-7x"])
    assert (known["visitor"], known["unknown_users"]) == (False, [])
    rater = served.post("recommend", user="new", ratings={"4": 5, "no such beer": 4})
    assert not rater["visitor"] and "'no such beer'" in rater["warnings"][0]
    assert f"{USER}'" not in str(served.post("predict", users="generated-7x", items=4))


def test_an_empty_list_means_none_and_not_all(served):
    assert served.listed(only=[]) == served.listed(user=[]) == []
    assert served.client.get("/v1/recommend?only=").status_code == 400


def test_items_and_users_are_found_by_part_of_a_name(served, reviews):
    stouts = reviews[reviews["beer_style"] == "Stout"][ITEM].value_counts()
    found = served.get("items", q="STOUT gener", n=3)["items"]
    assert [row["count"] for row in found] == stouts[:3].tolist()
    assert {row["attributes"]["style"] for row in found} == {"Stout"}
    assert served.get("items", q="14")["items"][0]["item"] == "14"
    assert served.get("users", q="Generated-1")["users"][0]["user"] == "generated-1"
    assert served.get("items", q="no such beer")["items"] == []


@pytest.mark.parametrize(
    ("path", "body", "status", "words"),
    [
        ("recommend?n=0", None, 400, "greater than or equal to 1"),
        ("recommend?n=1001", None, 400, "1000"),
        ("recommend?n=1&n=2", None, 400, "option n"),
        ("recommend?usr=ann", None, 400, "Nearest: 'user'"),
        ("recommend?weights=arome=2", None, 400, "Nearest: 'aroma'"),
        ("recommend?weights=aroma=nan", None, 400, "name=number"),
        ("recommend?model=best", None, 400, "Unknown model"),
        ("recommend?where=abv", None, 400, "Cannot read the condition"),
        ("recommend?only_file=ratings.csv", None, 400, "Unknown option"),
        ("recommend?ratings=ratings.csv", None, 400, "option ratings"),
        ("recommend", {"ratings": "ratings.csv"}, 400, "option ratings"),
        ("recommend", {"ratings": {"4": 50}}, 400, "outside this version's scale"),
        ("recommend", {"ratings": dict.fromkeys(map(str, range(10_001)), 4)}, 400, "at most 10,000"),
        ("recommend", {"user": list(range(1_001)), "n": 1}, 400, "at most 1,000"),
        ("recommend", {"user": list(range(101)), "n": 100}, 400, "at most 10,000"),
        ("recommend", {"where": "name~" + "|".join("a" * 101)}, 400, "at most 100"),
        ("recommend", {"never": ["1"] * MOST_BYTES}, 413, "at most 2,000,000 bytes"),
        ("recommend", [], 400, "one JSON object"),
        ("recommend?n=1", {}, 400, "in the body alone"),
        ("similar", None, 400, "item is required"),
        ("similar?item=none", None, 404, "Unknown item"),
        ("predict", {"users": [1, 2], "items": [1]}, 400, "Each user needs an item"),
        ("predict", None, 405, "method"),
        ("nothing", None, 404, "nothing at this path"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_input_gets_one_clear_message(served, path, body, status, words):
    response = served.client.request("GET" if body is None else "POST", f"/v1/{path}", json=body)
    assert response.status_code == status
    assert list(response.json()) == ["error"] and words in response.json()["error"]


SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=6)
SCALARS |= st.sampled_from([USER, "4", "4=5", "aroma=2", "style=1", "abv<6", "mf", "half", 10**30, "\ud800"])
KEYS = st.sampled_from(["aroma", "overall", "style", "4", ""])
VALUES = st.recursive(SCALARS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner), max_leaves=4)


@pytest.mark.parametrize("name", RecommendQuery.model_fields)
@given(value=VALUES)
def test_no_value_of_an_option_makes_the_server_fail(served, name, value):
    assert served.client.post("/v1/recommend", content=json.dumps({name: value})).status_code in (200, 400)


def test_too_much_is_refused_before_it_has_all_been_sent(served):
    start = f"POST /v1/recommend HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {served.credentials.token}\r\n"
    chunk = f"{MOST_BYTES + 1:x}\r\n{' ' * (MOST_BYTES + 1)}\r\n"
    for rest, status in (
        (f"Content-Length: {10**10}\r\n\r\n", b"413"),
        (f"Transfer-Encoding: chunked\r\n\r\n{chunk}", b"413"),
        ("Padding: " + "x" * 70_000, b"400"),
    ):
        with socket.create_connection(("127.0.0.1", httpx.URL(served.address).port), 30) as connection:
            connection.sendall((start + rest).encode())
            assert connection.recv(100).split()[1] == status


def test_every_path_but_health_needs_the_token(served):
    described = served.client.get("/openapi.json").json()["paths"]
    assert {"/v1/recommend", "/v1/similar", "/v1/predict", "/v1/items", "/metrics"} < described.keys()
    for path in [*described.keys() - {"/healthz"}, "/", "/report", "/openapi.json"]:
        for headers in ({}, {"Authorization": "Bearer"}, {"Authorization": "Bearer wrong"}):
            response = served.stranger.get(path, headers=headers)
            assert response.status_code == 401 and "generated" not in response.text
    assert served.health() == {"status": "ok", "version": served.get("about")["version"], "problems": []}


def test_the_link_works_once_and_the_token_is_never_shown(served, printed):
    with httpx.Client(trust_env=False, follow_redirects=True) as first, httpx.Client(trust_env=False) as second:
        page = first.get(served.link)
        assert page.status_code == 200 and "This version is live" in first.get(f"{served.address}/report").text
        assert second.get(served.link).status_code == 401
        assert served.credentials.token not in served.log.read_text() + page.text + str(first.cookies)
        assert second.get(printed("token", "--link")["link"]).status_code == 303
    assert printed("token") == {"token": served.credentials.token}
    assert (served.store / "serve/token").stat().st_mode & 0o077 == 0


def test_links_and_sessions_end(served, monkeypatch):
    own, started = served.credentials, time.time()
    code, session = own.new_code(), own.new_session()
    assert own.is_session(session) and not own.is_session("9" + session)
    monkeypatch.setattr(time, "time", lambda: started + max(LINK_SECONDS, SESSION_SECONDS) + 5)
    assert not own.redeem(code) and not own.is_session(session)


def test_other_origins_are_refused_even_with_the_token(served):
    for origin, status in (("https://shop.example", 403), ("null", 403), (served.address, 200)):
        assert served.client.get("/v1/recommend", headers={"Origin": origin}).status_code == status


def test_with_no_token_only_the_configured_origins_and_names_are_let_in(trained):
    settings = {"TASTEFLOW_SERVE__AUTH": "false", "TASTEFLOW_SERVE__ORIGINS": "https://shop.example/"}
    with Served(trained, env=settings) as server:
        shop = server.stranger.get("/v1/recommend", headers={"Origin": "https://shop.example"})
        assert (shop.status_code, shop.headers["Access-Control-Allow-Origin"]) == (200, "https://shop.example")
        for headers in ({"Origin": "https://other.example"}, {"Host": "other.example"}):
            assert server.stranger.get("/v1/recommend", headers=headers).status_code == 403


def test_a_token_of_ones_own_is_in_no_copy_of_the_settings(monkeypatch):
    monkeypatch.setenv("TASTEFLOW_SERVE__TOKEN", token := "my-very-own-secret-token")
    config = load_config()
    assert config.serve.token == token and token not in config.model_dump_json() + repr(config)
    assert "token" not in type(config.serve).model_json_schema()["properties"]
    monkeypatch.setenv("TASTEFLOW_SERVE__TOKEN", "hunter2")
    with pytest.raises(InputError, match="at least 16") as refused:
        load_config()
    assert "hunter2" not in str(refused.value)


def test_metrics_count_by_route_and_name_nobody(served):
    def answered():
        text = served.client.get("/metrics").text
        assert USER not in text
        samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
        return sum(each.value for each in samples if each.labels == {"route": "/v1/recommend", "status": "200"})

    before = answered()
    served.get("recommend", user=USER)
    assert answered() == before + 1


def test_it_loads_neither_prefect_nor_dask(served):
    served.get("similar", item=4)
    loaded = set(re.findall(r"\| +(\w+)$", served.log.read_text(), re.MULTILINE))
    assert "fastapi" in loaded and not loaded & {"prefect", "dask", "distributed"}


def test_a_busy_port_and_a_missing_store_are_named(served, capsys):
    assert run(["serve", "--store", str(served.store), "--port", str(httpx.URL(served.address).port)]) == 2
    assert run(["serve", "--store", "nowhere"]) == 2
    assert re.search(r"Cannot listen.*\n.*There is no store", capsys.readouterr().err)
    assert not Path("nowhere").exists()


def test_events_take_a_list_of_items(train):
    aisles().to_csv("items.csv", index=False)
    train(purchases(), items="items.csv", feedback="events")
    with Served(".tasteflow", env={"TASTEFLOW_SERVE__TOKEN": os.urandom(12).hex()}) as server:
        assert server.listed(ratings=[1, 5]) == Recommender.open().recommend(ratings=[1, 5])["item"].tolist()
        assert server.get("profile", user=3)["favourites"][0]["rating"] is None
        assert server.client.post("/v1/predict", json={"users": 1, "items": 1}).status_code == 400


def test_drivers_find_the_aspect_that_a_person_goes_by(train):
    random = np.random.default_rng(0)
    user, item = np.divmod(np.arange(30 * 80), 80)
    aroma, taste = random.integers(1, 6, (2, len(user)))
    overall = np.where(user < 3, aroma, taste)
    frame = pd.DataFrame({"user": user, "item": item, "overall": overall, "aroma": aroma, "taste": taste})
    train(frame[(user != 2) | (item < 3)], models="bias")
    with Served(".tasteflow") as server:
        nose, newcomer, usual = (server.get("profile", user=each) for each in (0, 2, 9))
    assert nose["drivers"]["aroma"] > 1.6 and usual["drivers"]["taste"] > 1.9
    # Three ratings move it only a little from everyone's.
    assert newcomer["usual_drivers"]["aroma"] <= newcomer["drivers"]["aroma"] < 0.8
