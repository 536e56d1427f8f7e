"""A running server, as versions, settings and files change under it."""

import os
import shutil
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event

import httpx
import pandas as pd
import psutil
import pytest

import tasteflow
from tasteflow import Recommender
from tasteflow.config.loading import CONFIG_FILE, query_config
from tasteflow.http.following import Follower
from tasteflow.store.versions import Store
from tests.deployments.hosting import wait_for
from tests.http.hosting import Served
from tests.support import write

USERS = [f"generated-{number}" for number in range(1, 41)]


@pytest.fixture(scope="module")
def two_versions(train, reviews, tmp_path_factory):
    store = tmp_path_factory.mktemp("two")
    versions = [train(rows, store, models="item-cosine,bias")["version"] for rows in (reviews[:5_500], reviews)]
    return store, versions


@pytest.fixture
def versions(two_versions):
    """In .tasteflow. The second is current."""
    shutil.copytree(two_versions[0], ".tasteflow")
    return two_versions[1]


@pytest.fixture
def follower(versions):
    said = []
    follower = Follower(Store(".tasteflow"), query_config, CONFIG_FILE, said.append)
    follower.said = said
    return follower


def settled(follower):
    follower.look()
    follower.look()
    return follower.state


def listed(state, user=USERS[0]):
    return [row["item"] for row in state.site.recommend([user], {})["items"]]


def damage(version):
    store = Store(".tasteflow")
    file = max(store.artifact(store.manifest(version), "fit:bias:served").path.glob("*.npy"))
    whole = file.read_bytes()
    file.write_bytes(whole[:-1] + bytes([whole[-1] ^ 1]))
    return lambda: file.write_bytes(whole)


@pytest.mark.parametrize("workers", [1, 2])
def test_no_answer_fails_or_is_mixed_across_promotions_and_forgetting(versions, workers):
    expected = {
        version: Recommender.open(version=version).recommend(USERS).groupby("user")["item"].agg(list).to_dict()
        for version in versions
    }
    stop = Event()

    def ask(server):
        seen = set()
        while not stop.is_set():
            for user in USERS[1:]:
                answer = server.get("recommend", user=user)
                assert [row["item"] for row in answer["items"]] == expected[answer["version"]][user]
                assert {row["version"] for row in answer["items"]} == {answer["version"]}
                seen.add(answer["version"])
        return seen

    with Served(".tasteflow", "--workers", workers) as server, ThreadPoolExecutor(3) as pool:
        askers = [pool.submit(ask, server) for _ in range(3)]
        try:
            for version in versions * 3:
                tasteflow.promote(version)
                wait_for(lambda version=version: server.health()["version"] == version)
            tasteflow.rollback()
            wait_for(lambda: server.health()["version"] == versions[0])
            assert not server.get("recommend", user=USERS[0])["visitor"]
            tasteflow.forget(USERS[0])
            wait_for(lambda: server.get("recommend", user=USERS[0])["visitor"])
        finally:
            stop.set()
        assert set().union(*(each.result() for each in askers)) == set(versions)
        # Nothing that held the forgotten user stays mapped.
        processes = [parent := psutil.Process(server.process.pid), *parent.children()]
        wait_for(lambda: not any("reindex" in path for each in processes for path in deleted_maps(each)), 30)


def deleted_maps(process):
    maps = Path(f"/proc/{process.pid}/maps")
    return [line for line in (maps.read_text().splitlines() if maps.exists() else ()) if line.endswith("(deleted)")]


def test_a_damaged_version_leaves_the_old_one_answering_until_it_is_mended(versions):
    tasteflow.promote(versions[0])
    with Served(".tasteflow") as server:
        mend, before = damage(versions[1]), server.listed(user=USERS[0])
        Store(".tasteflow").record("train", versions[1], "Damaged after its run had checked it.")
        wait_for(lambda: server.health()["status"] == "degraded")
        assert server.health()["version"] == versions[0] and server.listed(user=USERS[0]) == before
        assert "/" not in str(server.health()) and "artifacts/fit-" in server.log.read_text()
        assert "tasteflow_healthy 0" in server.client.get("/metrics").text
        mend()
        wait_for(lambda: server.health() == {"status": "ok", "version": versions[1], "problems": []})


def test_starting_on_a_damaged_version_gives_the_one_before(follower, versions):
    damage(versions[1])
    assert settled(follower).site.version.manifest.version == versions[0] and follower.state.problems


def test_a_damaged_pointer_changes_no_answer(follower):
    before = listed(settled(follower))
    Path(".tasteflow/current.json").write_text("{")
    assert listed(settled(follower)) == before and follower.state.problems


def test_it_waits_for_the_first_version(train, reviews):
    Store(".tasteflow").create()
    with Served(".tasteflow") as server:
        refused = server.client.get("/v1/recommend")
        assert (refused.status_code, server.health()["status"]) == (503, "unavailable")
        assert "No version has been trained" in refused.json()["error"]
        train(reviews, models="bias")
        wait_for(lambda: server.health()["status"] == "ok")


def test_live_and_published_lists_agree_under_every_rule(versions):
    write("stock.csv", "item\n" + "\n".join(map(str, range(1, 110))))
    write("tastes.csv", f"user,aroma,taste\n{USERS[0]},9,0\n{USERS[3]},0,9\n")
    bought = (f"{user},{item}" for user in (USERS[1], "joined-today") for item in range(1, 60))
    write("bought.csv", "user,item\n" + "\n".join(bought))
    write("opted-out.csv", f"user\n{USERS[2]}\n")
    rules = """
        [publish]
        to = "lists.parquet"
        similar_to = "similar.parquet"
        n = 6
        model = "item-cosine"
        weights = "palate=3"
        only_file = "stock.csv"
        where = ["abv<9"]
        most_per = ["style=2"]
        preferences = "tastes.csv"
        leave_out_pairs = "bought.csv"
        leave_out_users = "opted-out.csv"
        visitors = "*"
    """
    write("tasteflow.toml", rules)
    with Served(".tasteflow") as server:

        def agree():
            tasteflow.publish()
            lists = pd.read_parquet("lists.parquet").groupby("user")["item"].agg(list)
            similar = pd.read_parquet("similar.parquet").query("item == '4'")["other"].tolist()
            expected = [lists.get(user, lists["*"]) for user in USERS]
            wait_for(lambda: [server.listed(user=user) for user in USERS] == expected, 30)
            assert server.listed(user=USERS) == [item for each in expected for item in each]
            assert [row["item"] for row in server.get("similar", item=4)["items"]] == similar
            return expected

        first = agree()
        assert server.get("recommend", user=USERS[0])["weights"]["aroma"] == 9
        assert server.get("recommend", user=USERS[2])["visitor"] and not server.get("profile", user=USERS[2])["known"]
        assert server.post("predict", users=USERS[2], items=1)["ratings"][0]["fallback"]
        assert min(map(int, server.listed(user="joined-today", ratings={"4": 5}))) >= 60
        write("stock.csv", "item\n" + "\n".join(map(str, range(40, 150))))
        second = agree()
        write("tasteflow.toml", rules.replace("abv<9", "abv>6"))
        assert first != second != agree()
        # A request narrows the site's filters, and cannot widen them.
        assert server.listed(only=list(range(1, 40))) == []
        capped = server.get("items", item=server.listed(most_per={"style": 9, "abv": 1}, n=50))["items"]
        attributes = pd.DataFrame(row["attributes"] for row in capped)
        assert attributes["style"].value_counts().max() == 2 and attributes["abv"].is_unique


@pytest.mark.parametrize("spoil", ["rm stock.csv", "echo item > stock.csv", "echo '[' > tasteflow.toml"])
def test_rules_that_stop_working_leave_the_last_good_ones_in_force(follower, versions, spoil):
    write("stock.csv", "item\n" + "\n".join(map(str, range(1, 30))))
    write("tasteflow.toml", '[publish]\nonly_file = "stock.csv"')
    before = listed(settled(follower))
    os.system(spoil)
    assert listed(settled(follower)) == before and follower.state.problems
    tasteflow.promote(versions[0], config=os.devnull)
    tasteflow.forget(USERS[0], config=os.devnull)
    answer = settled(follower).site.recommend(USERS[:1], {})
    assert answer["visitor"] and answer["version"] == versions[0] and follower.state.problems
    assert all(int(row["item"]) < 30 for row in answer["items"])
    write("stock.csv", "item\n40\n")
    write("tasteflow.toml", '[publish]\nonly_file = "stock.csv"')
    assert listed(settled(follower)) == ["40"] and not follower.state.problems


def test_an_edit_made_while_nothing_could_answer_still_counts(follower):
    settled(follower)
    tasteflow.forget(USERS[0])
    Path(".tasteflow/artifacts").rename("away")
    write("tasteflow.toml", "[publish]\nonly = [40]")
    assert settled(follower).site is None
    Path("away").rename(".tasteflow/artifacts")
    tasteflow.rollback()
    assert listed(settled(follower)) == ["40"]


def test_an_opt_out_does_not_wait_for_a_broken_stock_file(follower):
    write("stock.csv", "item\n1\n2\n")
    write("out.csv", f"user\n{USERS[1]}\n")
    write("tasteflow.toml", '[publish]\nonly_file = "stock.csv"\nleave_out_users = "out.csv"')
    assert not settled(follower).site.recommend(USERS[:1], {})["visitor"]
    write("stock.csv", "item\n")
    write("out.csv", f"user\n{USERS[0]}\n")
    assert settled(follower).site.recommend(USERS[:1], {})["visitor"] and follower.state.problems


def test_the_sites_weights_do_not_bar_a_model_that_takes_none(trained):
    write("tasteflow.toml", '[publish]\nweights = "aroma=4"')
    site = settled(Follower(Store(trained), query_config, CONFIG_FILE, print)).site
    assert site.recommend(USERS[:1], {"model": "ease"})["weights"] is None
    assert site.recommend(USERS[:1], {"model": "mf"})["weights"]["aroma"] == 4


def test_a_file_that_is_still_being_written_is_not_used(follower):
    write("stock.csv", "item\n1\n2\n")
    write("tasteflow.toml", '[publish]\nonly_file = "stock.csv"')
    settled(follower)
    for text in ("item\n3\n", "item\n3\n4\n", "item\n3\n4\n5\n"):
        write("stock.csv", text)
        follower.look()
        assert set(listed(follower.state, "")) == {"1", "2"}
    assert set(listed(settled(follower), "")) == {"3", "4", "5"}


def test_with_no_good_rules_yet_nothing_is_listed(follower):
    write("tasteflow.toml", '[publish]\nnever_file = "delisted.csv"')
    assert settled(follower).site is None and "delisted.csv" in follower.said[0]
    write("delisted.csv", "item\n1\n")
    assert settled(follower).site


@pytest.mark.parametrize("workers", [1, 2])
def test_sigterm_finishes_the_requests_under_way(versions, workers):
    with Served(".tasteflow", "--workers", workers) as server:
        body = b'{"n": 3}'
        head = f"POST /v1/recommend HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {server.credentials.token}\r\n"
        with socket.create_connection(("127.0.0.1", httpx.URL(server.address).port), 60) as connection:
            connection.sendall(f"{head}Expect: 100-continue\r\nContent-Length: {len(body)}\r\n\r\n".encode())
            assert b" 100 " in connection.recv(100)
            server.process.terminate()
            with pytest.raises(psutil.TimeoutExpired):
                psutil.Process(server.process.pid).wait(2)
            connection.sendall(body)
            assert connection.makefile("rb").read().count(b'"rank"') == 3
        assert server.process.wait(60) == 0 and "Traceback" not in server.log.read_text()


def test_workers_share_the_arrays_and_neither_outlive_the_server_nor_take_it_down(versions):
    with Served(".tasteflow", "--workers", 2) as server:

        def workers():
            children = psutil.Process(server.process.pid).children()
            return [each for each in children if any("/artifacts/fit-" in m.path for m in each.memory_maps())]

        killed, _ = wait_for(lambda: len(found := workers()) == 2 and found)
        killed.kill()
        wait_for(lambda: not killed.is_running())
        living = wait_for(lambda: len(found := workers()) == 2 and found)
        server.process.send_signal(signal.SIGKILL)
        wait_for(lambda: all(not each.is_running() or each.status() == "zombie" for each in living), 30)
