"""Prefect flows: the order of the stages, and nothing else."""

from tasteflow import telemetry

telemetry.switch_off()
