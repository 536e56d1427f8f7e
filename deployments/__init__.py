"""Where flows run: the Prefect server, and the client's connection to it."""

from tasteflow import telemetry

telemetry.switch_off()
