"""PostgreSQL's other spellings, against a real server; and addresses that cannot be read."""

import os
import re
from pathlib import Path
from urllib.parse import parse_qsl, quote, quote_plus, urlsplit

import pytest

from tasteflow import cli
from tasteflow.config.loading import load_config
from tasteflow.config.secrets import conceal, is_url, reveal
from tasteflow.errors import InputError
from tests.io.test_postgres import execute, url  # noqa: F401
from tests.support import everything_recorded, run_command, server_environment, write

PASSWORD = "sesame 'a\\b' &c=d;@e/f?%41+é"
QUERY = "SELECT * FROM ratings"


@pytest.fixture(scope="module")
def port(url):  # noqa: F811
    """Of a server where ann has a password that needs every kind of quoting."""
    execute(url, f"CREATE ROLE ann LOGIN PASSWORD $${PASSWORD}$$")
    execute(url, "CREATE SCHEMA ann AUTHORIZATION ann")
    execute(url, "CREATE SCHEMA other AUTHORIZATION ann")
    rows = "SELECT u AS user_id, i AS item_id, 1 + u * i % 5 AS rating FROM generate_series(1, 9) u, generate_series"
    execute(url, f"CREATE TABLE ann.ratings AS {rows}(u, u + 5) i")
    execute(url, f"CREATE TABLE other.ratings AS {rows}(u, u + 2) i")
    execute(url, "GRANT SELECT ON ann.ratings, other.ratings TO ann")
    return urlsplit(url).port


@pytest.fixture(autouse=True)
def _own_variables():
    """Secrets that one test moved into the environment must not help the next."""
    yield
    for name in [name for name in os.environ if name.startswith("SECRET_")]:
        del os.environ[name]


def spellings(port, password=PASSWORD):
    escaped = re.sub(r"(['\\])", r"\\\1", password)
    return {
        "keywords": f"host=127.0.0.1 port = {port} dbname='postgres' password='{escaped}' user=ann",
        "jdbc": f"jdbc:postgresql://127.0.0.1:{port}/postgres?user=ann&password={quote_plus(password)}&ssl=false",
        "driver": f"postgresql+psycopg2://ann:{quote(password, safe='')}@127.0.0.1:{port}/postgres",
    }


@pytest.mark.parametrize(
    ("way", "spelling"), [("python", "driver"), ("flags", "jdbc"), ("file", "keywords"), ("variables", "keywords")]
)
def test_a_database_is_source_items_and_destination(url, port, train, prefect_server, way, spelling):  # noqa: F811
    address, items_query = spellings(port)[spelling], "SELECT generate_series(1, 14) AS item_id, 'Stout' AS title"
    in_file = dict.fromkeys(["source", "items", "to"], "")
    if way == "file":
        in_file = {key: f"{key} = '''{address}'''" for key in in_file}
    write(
        "tasteflow.toml",
        f'models = ["popular"]\n[data]\nquery = "{QUERY}"\nitems_query = "{items_query}"\n'
        f'{in_file["source"]}\n{in_file["items"]}\n[publish]\ntable = "{way}"\nreasons = true\n{in_file["to"]}',
    )
    if way == "python":
        said = str(train(address, items=address, publish={"to": address}))
    else:
        names = {"flags": ["PUBLISH__TO"], "variables": ["PUBLISH__TO", "DATA__SOURCE", "DATA__ITEMS"]}.get(way, [])
        variables = {f"TASTEFLOW_{name}": address for name in names} | server_environment(prefect_server)
        done = run_command("train", *[address, "--items", address] * (way == "flags"), env=variables)
        assert done.returncode == 0, done.stderr
        said = done.stdout + done.stderr
    lists = execute(url, f"SELECT * FROM ann.{way}")
    assert (lists["user"].nunique(), set(lists["name"])) == (9, {"Stout"})
    recorded = everything_recorded(prefect_server, ".tasteflow") + said.encode()
    assert b"user=ann" in recorded
    assert b"sesame" not in recorded


@pytest.mark.parametrize("spelling", spellings(0))
def test_init_saves_no_password_and_its_file_takes_the_plain_one(port, spelling, capsys):
    assert cli.run(["init", spellings(port)[spelling], "--query", QUERY]) == 0
    text = Path("tasteflow.toml").read_text()
    assert "sesame" not in text + "".join(capsys.readouterr())
    os.environ[re.search(r"SECRET_\w+", text)[0]] = PASSWORD
    assert len(execute(reveal(load_config().data.source), QUERY)) == 54


@pytest.mark.parametrize("spelling", spellings(0))
def test_a_wrong_password_is_not_shown(port, spelling, capsys):
    assert cli.run(["init", spellings(port, PASSWORD + "!")[spelling], "--query", QUERY]) == 2
    message = capsys.readouterr().err
    assert "authentication failed" in message
    assert "sesame" not in message


def test_a_variable_holds_the_plain_password_and_is_needed_only_to_connect(port, monkeypatch):
    address = conceal(f"host=127.0.0.1 port={port} dbname=postgres user=ann password=${{SHOP_PASSWORD}}", "source")
    monkeypatch.setenv("SHOP_PASSWORD", PASSWORD)
    assert len(execute(reveal(address), QUERY)) == 54


def test_jdbc_settings_keep_their_meaning(port):
    address = spellings(port)["jdbc"] + "&currentSchema=other&ApplicationName=My+shop&reWriteBatchedInserts=true"
    query = "SELECT count(*), current_setting('application_name') FROM ratings"
    assert execute(reveal(conceal(address, "source")), query).to_numpy().tolist() == [[27, "My shop"]]


@pytest.mark.parametrize(
    ("address", "place", "settings"),
    [
        ("dbname=shop", "", {"dbname": "shop"}),
        (" host=/run/postgresql\n password=sesame\\ 2\n", "", {"host": "/run/postgresql", "password": "sesame 2"}),
        ("host=a,b sslpassword=sesame password=''", "", {"host": "a,b", "sslpassword": "sesame"}),
        ("jdbc:postgresql:shop?password=sesame", "/shop", {"password": "sesame"}),
        ("jdbc:postgresql://[::1]:5432/shop?password=a@sesame", "[::1]:5432/shop", {"password": "a@sesame"}),
        ("jdbc:postgresql://a:1,b:2/shop?ssl=true", "a:1,b:2/shop", {"sslmode": "verify-full"}),
        ("postgresql+asyncpg://db/shop?ssl=require", "db/shop", {"sslmode": "require"}),
        ("postgres+pg8000://ann:1/a@sesame?@db/shop", "db/shop", {"user": "ann", "password": "1/a@sesame?"}),
    ],
)
def test_a_connection_string_becomes_a_url_once(address, place, settings):
    concealed = load_config(None, {"data": {"source": address}}).data.source
    assert "sesame" not in concealed
    assert conceal(concealed, "source") == concealed
    start, _, query = reveal(concealed).partition("?")
    assert (start, dict(parse_qsl(query))) == (f"postgresql://{place}", settings)


@pytest.mark.parametrize(
    "address",
    [
        "jdbc:mysql://db/shop?user=ann&password=sesame",
        "jdbc:sqlserver://db;user=ann;password=sesame",
        "jdbc:oracle:thin:ann/sesame@db:1521:shop",
        "Server=db;Database=shop;Uid=ann;Pwd=sesame",
        "Driver={PostgreSQL Unicode}; Server=db; PWD={sesame}",
        "Data Source=db;User ID=ann;Password=sesame",
        "mssql+pyodbc:///?odbc_connect=Server%3Ddb%3BPwd%3Dsesame",
        "mysql://ann:sesame@db/shop",
        "ann:sesame@tcp(db)/shop",
        "pgsql:host=db;password=sesame",
        '"postgresql://ann:sesame@db/shop"',
        "host=db;password=sesame",
        "host=db user= password=sesame",
        "host=db password=open sesame",
        "host=db password=open sesame=1",
        "host=db password='sesame",
        "host=db pasword=sesame",
        "dbname=postgresql://ann:sesame@db/shop user=ann",
        "jdbc:postgresql://db/shop;password=sesame",
        "jdbc:postgresql://db/shop?password=open&sesame",
    ],
)
def test_what_cannot_be_read_is_refused_unseen(address, capsys):
    assert cli.run(["train", address]) == 2
    message = capsys.readouterr().err
    assert "PostgreSQL" in message
    assert "sesame" not in message
    write("tasteflow.toml", f"[publish]\nto = '''{address}'''")
    with pytest.raises(InputError, match="In publish.to: This") as refusal:
        load_config()
    assert "sesame" not in str(refusal.value)
    assert not Path(".tasteflow").exists()


@pytest.mark.parametrize(
    "arguments",
    [
        ["train", "host=db", "dbname=shop", "password=sesame"],
        ["train", "r.csv", "postgresql://ann:sesame@db/shop"],
        ["train", "--sorce=postgresql://ann:sesame@db/shop"],
        ["train", "r.csv", "--seed", "host=db password=sesame\\"],
        ["trigger", "retrain", "--n", "host=db password=sesame"],
        ["trigger", "retrain", "--publish", "host=db password=sesame"],
    ],
)
def test_an_address_in_the_wrong_place_is_not_shown(arguments, capsys):
    assert cli.run(arguments) == 2
    assert "sesame" not in capsys.readouterr().err


@pytest.mark.parametrize(
    "path",
    ["host=web1/r.csv", "user=ann", "service=web/*.csv", "city=New York/day=1", "a@b/12:00.csv", "./a=1 b=2/r.csv"],
)
def test_a_partition_folder_is_still_a_path(path):
    assert not is_url(path)
