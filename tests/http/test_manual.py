"""The examples in docs/site.md, run as they are written but for the port."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.parametrize("language", ["sh", "js"])
def test_the_manuals_examples_print_lists(served, language):
    program = {"sh": "curl", "js": "node"}[language]
    if not shutil.which(program):
        pytest.skip(f"{program} is not on the PATH")
    manual = (Path(__file__).parents[2] / "docs/site.md").read_text().partition("## Calling the API")[2]
    code = "\n".join(re.findall(rf"```{language}\n(.*?)```", manual, re.DOTALL))
    environment = os.environ | {"TASTEFLOW_STORE": str(served.store), "no_proxy": "127.0.0.1"}
    environment |= {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    code = code.replace("http://127.0.0.1:8400", served.address)
    if language == "sh":
        done = subprocess.run(["bash", "-e", "-c", code], env=environment, capture_output=True, text=True, check=True)
        answers = [json.loads(line) for line in done.stdout.splitlines()]
        assert len(answers) == code.count("curl ") and all(each.get("items") or each["ratings"] for each in answers)
        return
    Path("site.mjs").write_text(code)
    environment |= {"RECOMMENDER_TOKEN": served.credentials.token, "PORT": "0"}
    with subprocess.Popen(["node", "site.mjs"], env=environment, stdout=subprocess.PIPE, text=True) as node:
        try:
            shown = served.stranger.get(node.stdout.readline().split()[-1])
        finally:
            node.terminate()
    assert [row["item"] for row in shown.json()] == served.listed(user="generated-7", n=5)
    assert served.credentials.token not in shown.text + str(shown.headers)
