"""Measurements against other libraries. See docs/accuracy.md and docs/performance.md."""

import os

from tasteflow.tasks.runtime import telemetry

telemetry.switch_off()
os.environ["TQDM_DISABLE"] = "1"
