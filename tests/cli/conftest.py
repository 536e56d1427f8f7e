import json
from types import SimpleNamespace

import pytest

from tasteflow.cli import run


@pytest.fixture
def cli(capsys, prefect_server):
    """Runs a command in this process."""

    def call(*arguments):
        status = run([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        return SimpleNamespace(
            status=status, out=out, err=err, json=json.loads(out) if "--json" in arguments and out else None
        )

    return call
