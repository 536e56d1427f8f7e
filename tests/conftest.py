import os
import re
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

# Before anything imports Prefect: the developer's own profile and server must play no part.
for variable in [name for name in os.environ if name.startswith(("PREFECT_", "TASTEFLOW_"))]:
    del os.environ[variable]
os.environ["TASTEFLOW_SERVE__PORT"] = "0"  # `up` starts the API, and the usual port may be in use
os.environ["OPENBLAS_NUM_THREADS"] = "1"  # idle BLAS threads spin, and starve the other test process
_prefect_home = tempfile.TemporaryDirectory()
os.environ["PREFECT_HOME"] = os.environ["XDG_STATE_HOME"] = _prefect_home.name

from tasteflow.data import synthetic  # noqa: E402
from tasteflow.tasks.runtime import telemetry  # noqa: E402

telemetry.switch_off()

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("FAIL_ON_SKIP"):
        report.outcome, report.longrepr = "failed", f"Nothing may be skipped here: {report.longrepr}"
    return report


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("REAL_RATINGS_DIR")
    if not folder:
        pytest.skip("REAL_RATINGS_DIR does not name the folder of real rating data")
    return Path(folder)


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    if not shutil.which("weed"):
        pytest.skip("SeaweedFS's weed is not on the PATH")
    from tests.s3_server import started_s3

    with started_s3(tmp_path_factory.mktemp("s3")) as client:
        yield client


@pytest.fixture(scope="session")
def browser():
    executable = shutil.which("chromium") or shutil.which("chromium-browser")
    if not executable:
        pytest.skip("Chromium is not on the PATH")
    from playwright.sync_api import sync_playwright

    # Playwright runs an event loop on its thread, where Prefect could then not be called.
    with ThreadPoolExecutor(1) as thread:
        playwright = thread.submit(lambda: sync_playwright().start()).result()
        chromium = thread.submit(playwright.chromium.launch, executable_path=executable).result()

        def visit(action, **context):
            """Calls `action` with a new page, which can reach files and loopback only."""

            def run():
                with chromium.new_context(viewport={"width": 1400, "height": 900}, **context) as opened:
                    opened.route(re.compile(r"^https?://(?!127\.0\.0\.1[:/])"), lambda route: route.abort())
                    return action(opened.new_page())

            return thread.submit(run).result()

        yield visit
        thread.submit(chromium.close).result()
        thread.submit(playwright.stop).result()


@pytest.fixture(scope="session")
def prefect_server(tmp_path_factory):
    """One real server for every flow that runs in this process."""
    from prefect.settings import PREFECT_API_AUTH_STRING, PREFECT_API_URL, temporary_settings

    from tasteflow.deployments.records import flush_events
    from tasteflow.deployments.server import start_server

    with start_server(tmp_path_factory.mktemp("prefect")) as server:
        server.wait_until_ready()
        with temporary_settings({PREFECT_API_URL: server.api_url, PREFECT_API_AUTH_STRING: server.auth}):
            yield server
            flush_events()


@pytest.fixture(scope="session")
def train(prefect_server):
    import tasteflow

    return lambda source, store=".tasteflow", **settings: tasteflow.train(source, store, quiet=True, **settings)


@pytest.fixture(scope="session")
def reviews():
    """Generated. Tests must not change it."""
    return synthetic.generate(reviews=6_000, users=200, items=150, seed=1)


@pytest.fixture(scope="session")
def trained(train, reviews, tmp_path_factory):
    """A store with the default models, for tests that only read."""
    store = tmp_path_factory.mktemp("store")
    train(reviews, store)
    return store
