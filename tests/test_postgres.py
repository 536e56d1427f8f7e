"""Against a real PostgreSQL server."""

import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pandas as pd
import pytest
from adbc_driver_postgresql import dbapi
from tests.support import everything_recorded, write

import tasteflow
from tasteflow.errors import InputError, TransientError
from tasteflow.postgres import replace_rows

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


def test_a_swap_is_unseen_until_whole_and_spares_other_tables(url):
    import pyarrow as pa

    def rows(*users):
        return pa.table({"user": users, "rank": [1] * len(users), "item": users, "version": users})

    def failing():
        yield rows("b")
        assert execute(url, "SELECT * FROM public.lists")["user"].tolist() == ["a"]
        raise KeyboardInterrupt

    replace_rows(url, "public.lists", [rows("a")])
    with pytest.raises(KeyboardInterrupt):
        replace_rows(url, "public.lists", failing())
    assert execute(url, "SELECT * FROM lists")["user"].tolist() == ["a"]
    execute(url, "CREATE TABLE orders AS SELECT 1 AS id")
    with pytest.raises(InputError, match="something other than lists"):
        replace_rows(url, "orders", [rows("a")])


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
