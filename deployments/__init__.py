"""Where flows run: the Prefect server, and the client's connection to it."""

import os
from pathlib import Path

from tasteflow.tasks.runtime import telemetry


def _do_without_home() -> None:
    """As it is imported, Prefect warns if it cannot make ~/.prefect, and fails if it cannot look for it.

    A client keeps nothing there but the user's profiles.
    """
    home = Path(os.path.expanduser("~"))  # noqa: PTH111  (pathlib raises for a user who has none)
    if not os.access(home / ".prefect", os.R_OK) and not os.access(home, os.W_OK):
        os.environ.setdefault("PREFECT_HOME", os.devnull)


telemetry.switch_off()
_do_without_home()
