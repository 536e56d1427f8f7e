import gzip
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from tasteflow import InputError
from tasteflow.config.secrets import conceal, reveal
from tasteflow.io.queries import read_ids
from tests.support import everything_recorded, write

CSV = "user,item,rating\na,1,4\nb,1,2\nb,2,5\n"


def test_a_folder_and_a_pattern_read_like_one_file(train):
    Path("parts/2024").mkdir(parents=True)
    write("parts/2024/a.csv", "user,item,rating\na,1,3\nb,1,2\n")
    write("parts/b.csv", "rating,user,item\n4,a,1.0\nbad,c,1.0\n5,b,2.0\n")
    write("parts/_SUCCESS", "")
    Path("parts/_temporary").mkdir()
    write("parts/_temporary/unfinished.csv", "user,item,rating\nz,9,1\n")
    whole = train(write("whole.csv", CSV), models="popular")
    for source in ("parts", "parts/**/*.csv", Path("parts").absolute().as_uri()):
        summary = train(source, models="popular")
        assert summary["version"] == whole["version"]
        assert Path(summary["rejects"]).read_text().splitlines()[1] == '3,rating is not a number,"bad,c,1.0",b.csv'
    write("parts/c.csv", "user,item,stars\n")
    with pytest.raises(InputError, match="c.csv and a.csv have different columns"):
        train("parts", models="popular")


@pytest.fixture
def website():
    """Serves the ratings to whoever has the token, after failing in two ways."""
    body, troubles = gzip.compress(CSV.encode()), ["cut", "busy"]

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            allowed = self.path.endswith("token=sesame42")
            trouble = troubles.pop() if troubles and allowed else None
            self.send_response(403 if not allowed else 503 if trouble == "busy" else 200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body[:10] if trouble == "cut" else body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/r.csv.gz"
        server.shutdown()


def test_a_url_is_retried_and_its_token_recorded_nowhere(train, website, prefect_server):
    with pytest.raises(InputError, match="HTTP status 403") as refusal:
        train(f"{website}?token=sesame41", models="popular")
    summary = train(f"{website}?token=sesame42", models="popular")
    assert summary["data"]["ratings"] == 3
    recorded = everything_recorded(prefect_server, ".tasteflow") + f"{summary} {refusal.value}".encode()
    assert b"Trying again in 3 s" in recorded
    assert b"sesame4" not in recorded


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://ann:hunter2@db/site",
        "postgresql://ann:a@hunter2/x@db/site",
        "postgresql://db/site?user=ann&password=hunter2&sslmode=require",
        "postgresql://ann@corp.example:hunter2@db/site",
        "https://example.org:8443/r.csv?email=a@b.c&s=hunter2",
        "simplecache::HTTPS://example.org/r.csv?s=hunter2",
        "abfs://box/r.csv?sig=hunter2",
        "https://hunter2@example.org/r.csv",
        "https://ann:hunter2@example.org/r.csv?sig=hunter2",
        "zip://r.csv::sftp://ann:hunter2@example.org/r.zip",
    ],
)
def test_concealing_is_whole_reversible_and_done_once(url):
    concealed = conceal(url, "source")
    assert "hunter2" not in concealed
    assert (reveal(concealed), conceal(concealed, "source")) == (url, concealed)


def test_two_addresses_never_share_a_secret():
    urls = [f"https://example.org/export?shop={shop}" for shop in ("uk", "de")]
    assert [reveal(each) for each in [conceal(url, "source") for url in urls]] == urls


@pytest.mark.parametrize(
    ("text", "expected"),
    [("ann\nbob\nuser\nann\n", ["ann", "bob", "user", "ann"]), ("user\n7\n", ["7"]), ("7\n8", ["7", "8"])],
)
def test_a_list_of_ids_keeps_every_line(text, expected):
    assert read_ids(write("ids.txt", text), "user", {}) == expected
