"""As in a container: a user who can write neither to the install nor to a home."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import pytest

from tasteflow.deployments.home import stored_password

pytestmark = pytest.mark.skipif(os.geteuid() or not shutil.which("setpriv"), reason="Needs root and setpriv")

NOBODY = 65534


@pytest.fixture
def folder():
    """Like /tmp. pytest's own folders are closed to other users."""
    with TemporaryDirectory() as name:
        Path(name).chmod(0o1777)
        yield Path(name)


def run_as_nobody(folder, *arguments, start=subprocess.run):
    """Python itself may be in root's home, so this user keeps the right to read."""
    setpriv = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
    reading = ["--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"]
    environment = {"PATH": os.environ["PATH"], "HOME": "/nonexistent", "TMPDIR": str(folder)}
    command = [*setpriv, *reading, sys.executable, *arguments]
    return start(command, cwd=folder, env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def test_train_and_recommend_in_a_store_shared_by_another_user(folder, reviews):
    reviews.to_csv(folder / "r.csv", index=False)
    (folder / ".tasteflow").mkdir()
    (folder / ".tasteflow").chmod(0o777)
    stored_password(folder / ".tasteflow/prefect")

    trained = run_as_nobody(folder, "-m", "tasteflow", "train", "r.csv", "--models", "bias")
    assert trained.returncode == 0, trained.stderr
    assert "Prefect" not in trained.stderr
    listed = run_as_nobody(folder, "-m", "tasteflow", "recommend", "generated-3")
    assert (listed.stderr, listed.stdout.startswith("For generated-3, by bias")) == ("", True)
    assert list((folder / f"tasteflow-kernels-{NOBODY}").rglob("*.nbi"))
    assert "is private to the user with ID 0" in run_as_nobody(folder, "-m", "tasteflow", "password").stderr


def test_serve_keeps_a_token_for_a_store_that_it_cannot_write_to(folder, train, reviews):
    train(reviews, folder / ".tasteflow", models="popular")
    subprocess.run(["chmod", "-R", "a+rX", folder / ".tasteflow"], check=True)
    before = sorted((folder / ".tasteflow").rglob("*"))
    token = run_as_nobody(folder, "-m", "tasteflow", "token").stdout.strip()
    with run_as_nobody(folder, "-m", "tasteflow", "serve", "--port", "0", "--json", start=subprocess.Popen) as server:
        try:
            address, link = json.loads(server.stdout.readline()).values()
            with httpx.Client(trust_env=False, timeout=120, headers={"Authorization": f"Bearer {token}"}) as client:
                assert [client.get(link).status_code, httpx.get(link, trust_env=False).status_code] == [303, 401]
                client.cookies.clear()
                assert client.get(f"{address}/v1/recommend").json()["items"]
        finally:
            server.terminate()
    assert sorted((folder / ".tasteflow").rglob("*")) == before


@pytest.mark.parametrize("open_to_others", ["the cache", "its parent"])
def test_kernels_are_not_cached_where_others_can_write(folder, open_to_others):
    (folder / "install").mkdir()
    (folder / "install/program.py").write_text(
        "from tasteflow.kernels.jit import kernel\nprint(kernel(lambda x: 2 * x)(2))"
    )
    if open_to_others == "the cache":
        (folder / f"tasteflow-kernels-{NOBODY}").mkdir()
        (folder / f"tasteflow-kernels-{NOBODY}").chmod(0o777)
    else:
        folder.chmod(0o777)
    result = run_as_nobody(folder, "install/program.py")
    assert result.stdout == "4\n", result.stderr
    assert not list(folder.rglob("*.nbi"))
