import pytest

from tests.http.hosting import Served


@pytest.fixture(scope="module")
def served(trained, tmp_path_factory):
    with Served(trained, folder=tmp_path_factory.mktemp("served"), python=["-X", "importtime"]) as server:
        yield server
