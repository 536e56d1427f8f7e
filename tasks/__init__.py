"""One Prefect task for each stage of a run. The Dask graphs and kernels of the fits are in `fit`."""

from tasteflow import telemetry

telemetry.switch_off()
