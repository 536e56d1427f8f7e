"""The default path and the store's size, against the first release. It needs this repository's history."""

import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from benchmarks.calls import python
from benchmarks.common import machine, print_markdown
from benchmarks.inputs import source

FIRST_RELEASE = "f52276d"


def installed_in(folder: Path) -> dict[str, str]:
    """The environment in which `python -m tasteflow` is that release, on today's libraries."""
    archive, root = folder / "first.tar.gz", Path(__file__).parents[1]
    subprocess.run(["git", "archive", "--prefix=first/", "--output", archive, FIRST_RELEASE], check=True, cwd=root)
    python("-m", "pip", "install", "--no-deps", "--target", folder / "lib", archive)
    return os.environ | {"PYTHONPATH": str(folder / "lib")}


def train_and_export(name: str, environment: dict[str, str]) -> tuple[float, float]:
    """In an empty folder. Returns the seconds, and the MB of the version's artifacts."""
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        for arguments in (["train", source(name)], ["export", "lists.parquet"]):
            python("-m", "tasteflow", *arguments, env=environment, cwd=folder)
        seconds = time.perf_counter() - started
        return seconds, sum(each.stat().st_size for each in Path(folder, ".tasteflow/artifacts").rglob("*")) / 1e6


def main() -> None:
    print(machine())
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # pip compiles the first release, so today's must be compiled too
    with tempfile.TemporaryDirectory() as folder:
        releases, rows = {"today": dict(os.environ), FIRST_RELEASE: installed_in(Path(folder))}, []
        for environment in releases.values():
            train_and_export("real", environment)  # compiles the kernels
        for name, turns in (("real", 3), ("full", 1)):
            results = [[train_and_export(name, each) for each in releases.values()] for _ in range(turns)]
            for release, own in zip(releases, zip(*results, strict=True), strict=True):
                seconds, size = map(statistics.median, zip(*own, strict=True))
                rows.append({"Input": name, "Release": release, "train and export, s": seconds, "Store, MB": size})
    print_markdown("Against the first release", rows, 1)


if __name__ == "__main__":
    main()
