"""Against real web servers on loopback."""

import base64
import gzip
import io
import os
import threading
import time
import zipfile
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import aiohttp
import pytest

from tasteflow.config.secrets import conceal
from tasteflow.errors import InputError, TransientError
from tasteflow.io.retries import retrying
from tasteflow.io.sources import downloads
from tasteflow.io.sources.fetching import fetch

CSV = b"user,item,rating\n" + b"".join(b"u%d,%d,4\n" % (number, number * number) for number in range(300))
LOGIN = "Basic " + base64.b64encode(b"ann:p@ss").decode()
GZIP = {"Content-Encoding": "gzip"}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.answer(self)

    do_HEAD = do_GET

    def reply(self, body=CSV, headers=None, status=200):
        """With no length, unless one is given: the body ends where the connection does."""
        self.send_response(status)
        for name, value in (headers or {}).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def serve(monkeypatch):
    """Starts a server that answers each request by calling `answer`, and returns its address."""
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    with ExitStack() as stack:

        def start(answer):
            server = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
            server.answer = answer
            threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
            stack.callback(server.shutdown)
            return f"http://127.0.0.1:{server.server_port}"

        yield start


def downloaded(url):
    [file] = fetch(conceal(url, "source"), None, Path()).files
    return file.read_bytes()


def test_a_download_may_outlast_every_limit_while_it_keeps_coming(serve, monkeypatch):
    def trickle(request):
        request.reply(b"", {"Content-Length": len(CSV)})
        for start in range(0, len(CSV), 100):
            request.wfile.write(CSV[start : start + 100])
            time.sleep(0.07)

    monkeypatch.setattr(aiohttp.client, "DEFAULT_TIMEOUT", aiohttp.ClientTimeout(total=1))
    monkeypatch.setattr(downloads, "STALL_SECONDS", 2)
    assert downloaded(serve(trickle)) == CSV


def test_a_stalled_download_is_given_up_and_tried_again(serve, monkeypatch):
    stalls, done, announced = ["in the body", "before the headers"], threading.Event(), []

    def answer(request):
        if not stalls:
            return request.reply()
        if stalls.pop() == "in the body":
            request.reply(CSV[:100])
        return done.wait(30)

    url = serve(answer)
    monkeypatch.setattr(downloads, "STALL_SECONDS", 1)
    monkeypatch.setattr(time, "sleep", lambda _: None)
    try:
        assert retrying(lambda: downloaded(url), 3, announced.append) == CSV
    finally:
        done.set()
    assert all("stopped answering" in message for message in announced[:2])
    assert not stalls


@pytest.mark.parametrize("chain", ["", "simplecache::"])
def test_a_signed_address_arrives_byte_for_byte_through_redirects(serve, chain):
    signed = "/a%2Fb/%7Er%3d.csv?cred=K%2F2027%2fs3&sig=a%2Bb+c%3D%7e%3A%40&empty=&p=[1]|*,;"
    seen = []

    def answer(request):
        seen.append(request.path)
        onward = {"/first": f"{url}/second{signed}", "/second": f"/third{signed}"}.get(
            request.path.removesuffix(signed)
        )
        request.reply(b"", {"Location": onward}, 302) if onward else request.reply()

    url = serve(answer)
    assert downloaded(f"{chain}{url}/first{signed}") == CSV
    assert list(dict.fromkeys(seen)) == [f"/{step}{signed}" for step in ("first", "second", "third")]


def test_only_what_http_cannot_carry_is_encoded(serve):
    seen = []

    def answer(request):
        seen.append((request.path, request.headers["Authorization"]))
        request.reply(b"", {"Location": "/new name.csv"}, 302) if len(seen) == 1 else request.reply()

    assert downloaded(serve(answer).replace("://", "://ann:p%40ss@") + "/bières 2027.csv") == CSV
    assert seen == [("/bi%C3%A8res%202027.csv", LOGIN), ("/new%20name.csv", LOGIN)]


def test_the_link_that_a_redirect_gave_is_not_shown(serve):
    url = serve(lambda request: request.reply(b"", {"Location": "https://:443/r.csv?sig=sesame"}, 302))
    with pytest.raises(InputError, match="/r.csv") as refusal:
        downloaded(url)
    assert "sesame" not in str(refusal.value)


@pytest.mark.parametrize("scheme", ["http://", ""])
@pytest.mark.parametrize(
    ("no_proxy", "direct"), [("", False), ("127.0.0.1:1", False), ("localhost,127.0.0.1", True), ("{host}", True)]
)
def test_the_proxy_variables_are_honoured(serve, monkeypatch, scheme, no_proxy, direct):
    host = serve(lambda request: request.reply(b"direct")).removeprefix("http://")
    proxy = serve(lambda request: request.reply(f"{request.path} {request.headers['Proxy-Authorization']}".encode()))
    monkeypatch.setenv("http_proxy", proxy.replace("http://", f"{scheme}ann:p%40ss@"))
    monkeypatch.setenv("no_proxy", no_proxy.format(host=host))
    url = f"http://{host}/r.csv?sig=a%2Fb"
    assert downloaded(url).decode() == ("direct" if direct else f"{url} {LOGIN}")


def test_a_secure_download_asks_the_proxy_for_a_tunnel(serve, monkeypatch):
    asked = []

    def refuse(request):
        asked.append((request.path, request.headers["Proxy-Authorization"]))
        request.reply(b"", status=407)

    host = serve(None).removeprefix("http://")
    monkeypatch.setattr(Handler, "do_CONNECT", refuse, raising=False)
    monkeypatch.setenv("HTTPS_PROXY", serve(None).replace("://", "://ann:p%40ss@"))
    with pytest.raises(InputError, match="HTTP status 407") as refusal:
        downloaded(f"https://{host}/r.csv")
    assert asked == [(host, LOGIN)]
    assert "p%40ss" not in str(refusal.value)


@pytest.mark.parametrize("kept", [2, 400, -8, -1])
@pytest.mark.parametrize("kind", ["encoding", "encoding, with the cut's length", "file"])
def test_a_cut_off_gzip_body_is_never_accepted(serve, kind, kept):
    body = gzip.compress(CSV)[:kept]
    headers = {"encoding": GZIP, "file": {}}.get(kind, GZIP | {"Content-Length": len(body)})
    with pytest.raises(TransientError, match="cut short"):
        downloaded(serve(lambda request: request.reply(body, headers)))


def test_the_same_rows_have_one_digest_however_they_were_sent(serve):
    bodies = [(CSV, {}), (gzip.compress(CSV, mtime=1), GZIP), (gzip.compress(CSV, mtime=2), GZIP)]
    url = serve(lambda request: request.reply(*bodies.pop()))
    assert len({fetch(url, None, Path()).digest for _ in range(3)}) == 1


def test_a_packed_file_may_be_packed_again_on_its_way(serve, read):
    url = serve(lambda request: request.reply(gzip.compress(gzip.compress(CSV)), GZIP))
    assert read(fetch(f"{url}/r.csv.gz", None, Path()).files[0]).ratings == 300


def test_a_file_is_read_from_a_zip_on_the_web(serve):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("r.csv", CSV)
        archive.writestr("other.csv", "a,b\n")
    body = packed.getvalue()
    url = serve(lambda request: request.reply(body * (request.command == "GET"), {"Content-Length": len(body)}))
    assert downloaded(f"zip://r.csv::simplecache::{url}/r.zip") == CSV
