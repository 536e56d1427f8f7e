"""Against a real PostgreSQL server."""

import os
import shutil
import socket
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest
from adbc_driver_postgresql import dbapi

import tasteflow
from tasteflow.config.loading import load_config
from tasteflow.errors import InputError, TransientError
from tasteflow.io.postgres import save_query
from tasteflow.io.sinks.postgres_table import replace_rows
from tasteflow.release.publishing import reconcile
from tasteflow.reports.summary import describe_published
from tasteflow.store.versions import Store
from tests.support import everything_recorded, purchases, write

PASSWORD = "hops-and-malt"


@pytest.fixture(scope="module")
def url():
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if not found:
        pytest.skip("PostgreSQL's server is not installed")
    programs, user = (
        Path(found).resolve().parent,
        "postgres" if os.geteuid() == 0 else None,
    )  # it refuses to run as root
    with tempfile.TemporaryDirectory() as folder, socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
        probe.close()
        Path(folder, "password").write_text(PASSWORD)
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            subprocess.run(
                [programs / program, "-D", "data", *arguments], cwd=folder, user=user, check=True, capture_output=True
            )

        run("initdb", "-U", "site", "--pwfile=password", "-A", "scram-sha-256", "--no-sync", "-E", "UTF8")
        run("pg_ctl", "-l", "log", "-o", f"-h 127.0.0.1 -p {port} -k '' -F", "-w", "start")
        yield f"postgresql://site:{PASSWORD}@127.0.0.1:{port}/postgres"
        run("pg_ctl", "-m", "immediate", "stop")


def execute(url, statement):
    with dbapi.connect(url, autocommit=True) as connection, connection.cursor() as cursor:
        cursor.execute(statement)
        return cursor.fetch_df() if statement.startswith("SELECT") else None


@contextmanager
def holding(url, statement):
    """Someone else's open transaction, with the locks that the statement took."""
    with dbapi.connect(url) as connection, connection.cursor() as cursor:
        cursor.execute(statement)
        yield connection


def impatient(url, limit="lock_timeout"):
    return f"{url}?options=-c{limit}%3D200"


def lists_of(*ids, **more):
    return pa.table(
        {"user": ["u"] * len(ids), "rank": range(1, len(ids) + 1), "item": ids, "version": ["v"] * len(ids), **more}
    )


def fill(url, table, *parts):
    return replace_rows(url, table, parts, check_versions=lambda _: None)


@pytest.fixture(scope="module")
def two_versions(train, reviews, tmp_path_factory):
    store = tmp_path_factory.mktemp("store")
    for rows in (5_800, 6_000):
        train(reviews[:rows], store, models=["bias"])
    return store


@pytest.fixture
def publish_to(two_versions):
    """Gives the test a store of its own, and returns a function that sets [publish]."""
    shutil.copytree(two_versions, ".tasteflow")

    def configure(url, table, retries=0):
        write("tasteflow.toml", f'retries = {retries}\n[publish]\nto = "{url}"\ntable = "{table}"\nn = 2')

    return configure


def test_events_come_from_a_query_and_similar_items_go_to_a_table(url, train):
    with dbapi.connect(url, autocommit=True) as connection, connection.cursor() as cursor:
        cursor.adbc_ingest("purchases", purchases())
    publish = {"to": url, "table": "shop_lists", "similar_to": url, "n": 3}
    ratings = purchases(seed=1).assign(rating=lambda frame: 1 + frame["item"] % 5)
    summary = train(
        ratings, events=url, events_query="SELECT * FROM purchases", models="item-cooccurrence", publish=publish
    )
    assert summary["data"]["events_file"]["events"] == len(purchases())
    assert tasteflow.train(ratings, quiet=True, models="item-cooccurrence", events=purchases(), publish=publish)[
        "promoted"
    ]
    with dbapi.connect(url) as connection, connection.cursor() as cursor:
        cursor.execute("SELECT other FROM similar_items WHERE item = '8' ORDER BY rank")
        assert [other for (other,) in cursor.fetchall()] == tasteflow.Recommender.open().similar(8, 3)["item"].tolist()


def test_from_a_query_to_a_table_through_holds_and_rollbacks(url, train, reviews, prefect_server):
    with dbapi.connect(url, autocommit=True) as connection, connection.cursor() as cursor:
        cursor.adbc_ingest("reviews", reviews.assign(number=range(len(reviews))))
    write("gone.csv", "user\n")
    write("delisted.csv", "item\n")
    write(
        "tasteflow.toml",
        f'models = ["bias"]\n[data]\nsource = "{url}"\n[publish]\nto = "{url}"\ntable = "Lists; \\"x\\""\nn = 3\n'
        'never_file = "delisted.csv"\nleave_out_users = "gone.csv"',
    )

    def night(rows):
        columns = "review_profilename, beer_beerid, review_overall::numeric(2, 1), to_timestamp(review_time) AS date"
        return train(None, query=f"SELECT {columns} FROM reviews WHERE number < {rows};")

    def published():
        return execute(url, 'SELECT * FROM "Lists; ""x""" ORDER BY "user", rank')

    first, second = night(5_800), night(6_000)
    execute(url, 'CREATE VIEW site AS SELECT item FROM "Lists; ""x"""')
    tasteflow.Recommender.open().export("expected.parquet", n=3)
    expected = pd.read_parquet("expected.parquet")
    assert (
        published().set_index(["user", "rank"])["item"].to_dict()
        == expected.set_index(["user", "rank"])["item"].to_dict()
    )

    favourite = expected["item"].mode()[0]
    write("delisted.csv", f"item\n{favourite}\n")
    write("gone.csv", "user\ngenerated-3\n")
    assert not night(1_000)["promoted"]
    for version in (second["version"], first["version"]):
        lists = published()
        assert (set(lists["version"]), set(lists.groupby("user").size())) == ({version}, {3})
        assert favourite not in set(lists["item"])
        assert "generated-3" not in set(lists["user"])
        if version == second["version"]:
            tasteflow.rollback()

    execute(url, 'DELETE FROM "Lists; ""x"""')
    with pytest.raises(InputError, match='"nothing" does not exist'):
        train(None, query="SELECT * FROM nothing")
    assert len(execute(url, "SELECT * FROM site")) == len(lists)
    recorded = everything_recorded(prefect_server, ".tasteflow") + str(second).encode()
    assert b"postgresql://site:" in recorded
    assert PASSWORD.encode() not in recorded


def test_a_swap_is_unseen_until_whole(url):
    def failing():
        yield lists_of("b")
        assert execute(impatient(url), "SELECT * FROM public.lists")["item"].tolist() == ["a"]
        raise KeyboardInterrupt

    fill(url, "public.lists", lists_of("a"))
    with pytest.raises(KeyboardInterrupt):
        replace_rows(url, "public.lists", failing(), lambda _: None)
    assert execute(url, "SELECT * FROM lists")["item"].tolist() == ["a"]


def test_values_are_cast_to_the_tables_types(url, publish_to):
    execute(
        url,
        'CREATE TABLE typed (id serial, "user" varchar(40), rank smallint, item integer, score real, '
        "rating numeric(3, 2), fallback boolean, version char(12), added timestamptz NOT NULL DEFAULT now())",
    )
    publish_to(url, "typed")
    published = tasteflow.publish()
    tasteflow.Recommender.open().export("expected.parquet", n=2)
    expected = pd.read_parquet("expected.parquet")
    found = execute(url, 'SELECT "user", rank, item, score, rating::float8, fallback, version FROM typed ORDER BY id')
    assert found["item"].tolist() == expected["item"].astype(int).tolist()
    for column in ("user", "rank", "fallback", "version"):
        assert found[column].tolist() == expected[column].tolist()
    assert found["score"].tolist() == pytest.approx(expected["score"].tolist())
    assert found["rating"].tolist() == pytest.approx(expected["rating"].tolist(), abs=0.0051)
    assert published["columns_left_out"] == []


A_UUID = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"


@pytest.mark.parametrize(
    ("kind", "kept", "changed"),
    [
        ("integer", "1234", "007"),
        ("integer", "-5", "pliny"),
        ("smallint", "1234", "70000"),
        ("numeric(6, 1)", "1.5", "1234"),
        ("real", "1234", "16777217"),
        ("varchar(3)", "abc", "abcd"),
        ("char(3)", "abc", "xy"),
        ("uuid", A_UUID, A_UUID.upper()),
    ],
)
def test_a_cast_never_changes_an_id(url, kind, kept, changed):
    execute(url, "DROP TABLE IF EXISTS ids")
    execute(url, f'CREATE TABLE ids ("user" text, rank int, item {kind}, version text)')
    fill(url, "ids", lists_of(kept))
    with pytest.raises(InputError, match="cannot hold every item ID unchanged") as refusal:
        fill(url, "ids", lists_of(kept, kept), lists_of(kept, changed))
    assert changed not in str(refusal.value)
    assert execute(url, "SELECT item::text FROM ids")["item"].tolist() == [kept]


def test_a_refused_row_is_neither_cut_short_nor_quoted(url):
    execute(url, 'CREATE TABLE strict ("user" text, rank int, item text UNIQUE, version text, name varchar(3))')
    with pytest.raises(InputError, match="too long"):
        fill(url, "strict", lists_of("a", name=["Pliny"]))
    with pytest.raises(InputError, match="duplicate key") as refusal:
        fill(url, "strict", lists_of("private", "private"))
    assert "private" not in str(refusal.value)


def test_names_and_values_stay_text(url):
    name, texts = 'a"; $1 --', ["NULL", "{\"\\,'}", ""]
    fill(url, "odd", lists_of(*texts, **{name: [None, 1.5, None]}), lists_of("x", **{name: [1.0]})[:0])
    found = execute(url, "SELECT * FROM odd ORDER BY rank")
    assert (found["item"].tolist(), found[name].isna().tolist()) == (texts, [True, False, True])


def test_row_privileges_are_enough_and_a_table_later_in_the_search_path_is_found(url, publish_to):
    execute(url, "CREATE DATABASE shop")
    shop = url.removesuffix("postgres") + "shop"
    for statement in (
        "REVOKE ALL ON DATABASE shop FROM PUBLIC",
        "REVOKE CREATE ON SCHEMA public FROM PUBLIC",
        "CREATE SCHEMA site",
        'CREATE TABLE site.picks ("user" text, rank int, item bigint, version text)',
        "ALTER DATABASE shop SET search_path = public, site",
        f"CREATE ROLE writer LOGIN PASSWORD '{PASSWORD}'",
        "GRANT CONNECT ON DATABASE shop TO writer",
        "GRANT USAGE ON SCHEMA site TO writer",
        "GRANT SELECT, INSERT, DELETE ON site.picks TO writer",
    ):
        execute(shop, statement)
    for address in (shop.replace("//site:", "//writer:"), shop):
        publish_to(address, "picks")
        assert ("no column for 'name'" in describe_published(tasteflow.publish())) == (address != shop)
        assert tasteflow.publish()["rows"] == len(execute(shop, "SELECT * FROM site.picks")) == 400
    assert execute(shop, "SELECT schemaname::text FROM pg_tables WHERE tablename = 'picks'").size == 1


def test_a_latin1_database_is_read_and_written_right(url):
    execute(url, "CREATE DATABASE old ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0")
    old = url.removesuffix("postgres") + "old"
    fill(old, "lists", lists_of("Märzen"))
    with pytest.raises(InputError, match='no equivalent in encoding "LATIN1"'):
        fill(old, "lists", lists_of("Märzen", "Żywiec"))
    save_query(old, "SELECT item AS bière, length(item), chr(233) FROM lists WHERE item LIKE 'Mä%'", Path("rows"))
    assert pd.read_parquet("rows").to_dict("records") == [{"bière": "Märzen", "length": "6", "chr": "é"}]


def test_a_table_that_others_filled_is_replaced_only_when_asked(url, publish_to):
    fill(url, "theirs", lists_of("a"))
    publish_to(url, "theirs")
    with pytest.raises(InputError, match="tasteflow publish --replace"):
        tasteflow.publish()
    assert execute(url, "SELECT * FROM theirs")["item"].tolist() == ["a"]
    tasteflow.publish(replace=True)
    assert tasteflow.rollback()["published"]["rows"] == len(execute(url, "SELECT * FROM theirs"))

    execute(url, "INSERT INTO theirs VALUES ('added by hand', 1, 'a')")
    with pytest.raises(InputError, match="did not publish"):
        tasteflow.publish()

    execute(url, "CREATE TABLE orders AS SELECT 1 AS id")
    publish_to(url, "orders")
    with pytest.raises(InputError, match="something other than lists"):
        tasteflow.publish(replace=True)
    assert len(execute(url, "SELECT * FROM orders")) == 1


def test_a_lock_ends_in_a_timeout_and_a_retry(url, publish_to):
    publish_to(impatient(url), "locked", retries=1)
    tasteflow.publish()
    with holding(url, "LOCK TABLE locked IN SHARE MODE") as other:
        troubles = []

        def let_go(trouble):
            troubles.append(trouble)
            other.rollback()

        assert reconcile(load_config(), announce=let_go)["rows"] == 400
    assert "lock timeout" in troubles[0]


def test_a_lock_blocks_neither_a_rollback_nor_the_sites_reads(url, publish_to):
    publish_to(url, "busy")  # with no limit of its own on the wait
    before, target = tasteflow.publish()["version"], Store(".tasteflow").rollback_target()
    with ThreadPoolExecutor(1) as thread, holding(url, "LOCK TABLE busy IN ROW EXCLUSIVE MODE"):
        rolling = thread.submit(tasteflow.rollback)
        while execute(url, "SELECT pid FROM pg_locks WHERE NOT granted").empty:
            assert not rolling.done()
        assert Store(".tasteflow").current() == target
        assert set(execute(impatient(url), "SELECT * FROM busy")["version"]) == {before}
        with pytest.raises(TransientError, match=f"(?s){target} is now current.*lock timeout.*`tasteflow publish`"):
            rolling.result(timeout=60)
    tasteflow.publish()
    assert set(execute(url, "SELECT * FROM busy")["version"]) == {target}


def test_a_long_read_does_not_meet_a_change_to_the_table(url):
    fill(url, "narrow", lists_of("a"))
    with holding(url, "LOCK TABLE narrow IN ACCESS SHARE MODE"):
        assert fill(impatient(url), "narrow", lists_of("b", reason=["why"])) == (1, ["reason"])
    assert fill(url, "narrow", lists_of("b", reason=["why"])) == (1, [])
    assert execute(url, "SELECT reason FROM narrow")["reason"].tolist() == ["why"]


@pytest.mark.parametrize(
    ("late", "error", "message"),
    [
        ("pg_sleep(60)::text", TransientError, "statement timeout"),
        ("conflict()", TransientError, "Konflikt"),
        ("pg_terminate_backend(pg_backend_pid())::text", TransientError, "terminat|closed"),
        ("(1 / (n - n))::text", InputError, "division by zero"),
    ],
)
def test_an_error_among_the_rows_is_judged_by_its_sqlstate(url, late, error, message):
    """A replica raises a conflict as 40001, in the server's language."""
    execute(
        url,
        "CREATE OR REPLACE FUNCTION conflict() RETURNS text LANGUAGE plpgsql AS "
        "$$ BEGIN RAISE 'Konflikt mit der Wiederherstellung' USING ERRCODE = '40001'; END $$",
    )
    query = f"SELECT CASE WHEN n < 2000 THEN 'fine' ELSE {late} END AS cell FROM generate_series(1, 3000) AS n"
    with pytest.raises(error, match=message):
        save_query(impatient(url, "statement_timeout") if "sleep" in late else url, query, Path("rows"))


def test_only_passing_errors_are_transient(url, train):
    with pytest.raises(InputError, match="authentication failed") as refusal:
        train(url.replace(PASSWORD, "not-the-one"), query="SELECT 1")
    assert "not-the-one" not in str(refusal.value)
    execute(url, "CREATE SEQUENCE counter")
    with pytest.raises(InputError, match="read-only"):
        train(url, query="SELECT nextval('counter')")
    with socket.socket() as closed, pytest.raises(TransientError, match="refused"):
        closed.bind(("127.0.0.1", 0))
        train(f"postgresql://site@127.0.0.1:{closed.getsockname()[1]}/postgres", query="SELECT 1", retries=0)
