"""What the benchmarks share."""

import os
import platform
import subprocess
import sys
from pathlib import Path

from tasteflow.text import format_cell

LENSKIT_PYTHON = Path(__file__).parents[1] / ".venv-lenskit/bin/python"


def real_data() -> Path:
    folder = os.environ.get("REAL_RATINGS_DIR")
    if not folder:
        sys.exit("Set REAL_RATINGS_DIR to the folder of public rating data; see docs/development.md.")
    return Path(folder).absolute()


def machine() -> str:
    return f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}"


def print_markdown(title: str, rows: list[dict[str, object]], digits: int = 4) -> None:
    print(f"\n### {title}\n\n| " + " | ".join(rows[0]) + " |\n|" + "---|" * len(rows[0]))
    for row in rows:
        print("| " + " | ".join(format_cell(value, digits) for value in row.values()) + " |", flush=True)


def run_lenskit(*arguments: object) -> str:
    """LensKit needs PyTorch, so it runs in an environment of its own."""
    command = [LENSKIT_PYTHON, Path(__file__).with_name("lenskit_peer.py"), *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
