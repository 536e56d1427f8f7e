"""Prefect flows: the order of the stages, and nothing else."""

from tasteflow.tasks.runtime import telemetry

telemetry.switch_off()
