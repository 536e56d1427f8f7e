"""A file for each stage of a run. `runtime` says how a stage runs."""

from tasteflow.tasks.runtime import telemetry

telemetry.switch_off()
