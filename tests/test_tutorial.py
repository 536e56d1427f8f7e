"""docs/tutorial.md, followed as a reader would.

Its `python` and `sh` blocks are run, and its `toml` blocks are added to tasteflow.toml. A `text` block is what the
block before it prints, with a line of `...` for any number of lines.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.deployments.hosting import Site, wait_for

PAGE = Path(__file__).parents[1] / "docs/tutorial.md"
READERS_FOLDER = "/home/you/beers"
VARYING = {
    r"\b[0-9a-f]{12}\b": "VERSION",
    r"127\.0\.0\.1:\d+": "127.0.0.1:PORT",
    r"(?<=retrain/tasteflow as )[\w-]+": "RUN",
}
FIGURE = re.compile(r"(\d+\.\d{2,})")


def lines_of(text):
    for pattern, name in VARYING.items():
        text = re.sub(pattern, name, text)
    return [" ".join(line.split()) for line in text.strip().splitlines()]


def same_line(shown, printed):
    """Another processor sums in another order, which can move a figure's last decimals."""
    ours, theirs = FIGURE.split(shown), FIGURE.split(printed)
    return ours[::2] == theirs[::2] and all(
        len(one) == len(other) and abs(float(one) - float(other)) < 0.011
        for one, other in zip(ours[1::2], theirs[1::2], strict=True)
    )


def matches(shown, printed):
    if not shown:
        return not printed
    if shown[0] == "...":
        return any(matches(shown[1:], printed[skipped:]) for skipped in range(len(printed) + 1))
    return bool(printed) and same_line(shown[0], printed[0]) and matches(shown[1:], printed[1:])


def run(language, code):
    command = [sys.executable, "-c"] if language == "python" else ["bash", "-e", "-o", "pipefail", "-c"]
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    result = subprocess.run(
        [*command, code], env=os.environ | path, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    assert result.returncode == 0, f"{code}\n{result.stdout}"
    return result.stdout


@pytest.fixture
def site():
    site = Site(".")
    yield site
    if hasattr(site, "process"):
        site.stop()


def test_the_tutorial_prints_what_it_shows(site):
    blocks = re.findall(r"^```(\w*)\n(.*?)^```$", PAGE.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)
    assert {language for language, _ in blocks} == {"python", "sh", "toml", "text"}
    printed = ""
    for language, code in blocks:
        if language == "text":
            printed = printed.replace(str(site.folder), READERS_FOLDER)
            assert matches(lines_of(code), lines_of(printed)), f"The page shows:\n{code}\nIt printed:\n{printed}"
            printed = ""
            continue
        assert not printed, f"The page does not show:\n{printed}"
        if language == "toml":
            site.config.write_text(f"{site.config.read_text()}\n{code}")
        elif code == "tasteflow up\n":
            site.start()  # as written, but on a free port
            wait_for(lambda: "Retraining" in site.log.read_text(), 20)
            printed = site.log.read_text()
        else:
            printed = run(language, code)

    current = site.command("recommend", "generated-7").stdout
    published = {line.rpartition(",")[2].strip('"') for line in Path("lists.csv").read_text().splitlines()[1:]}
    assert published == {re.search(r"version (\w+)", current)[1]}


@pytest.mark.parametrize(
    ("printed", "agrees"),
    [
        ("mf  0.4903 of 1,140\nmore\nVersion 0123456789ab is current.", True),
        ("mf 0.5203 of 1,140\nVersion 927015337455 is current.", False),
        ("mf 0.4901 of 1,141\nVersion 927015337455 is current.", False),
        ("mf 0.4901 of 1,140\nVersion 927015337455 is held back.", False),
        ("mf 0.4901 of 1,140\nVersion 927015337455 is current.\nmore", False),
    ],
)
def test_only_ids_and_last_decimals_may_differ(printed, agrees):
    shown = "mf 0.4901 of 1,140\n...\nVersion 927015337455 is current."
    assert matches(lines_of(shown), lines_of(printed)) == agrees
