"""A retrain's first stages, built while its Prefect server starts. That takes seconds, with a core to spare."""

from collections.abc import Callable
from contextlib import suppress

from tasteflow.config.inputs import DATA_INPUTS
from tasteflow.config.schema import Config
from tasteflow.config.secrets import is_url
from tasteflow.flows.models import train_models
from tasteflow.flows.prepare import divide, read_ratings
from tasteflow.tasks.runtime.compute import HeadStart
from tasteflow.tasks.runtime.stage import Run


def head_start(config: Config, is_over: Callable[[], bool]) -> None:
    """The flow then finds them in the store. It also meets any error again, and reports it.

    A remote source is left to the flow, so that it is fetched once, and so is a cluster, so that it is checked once.
    """
    if config.scheduler or any(is_url(getattr(config.data, name) or "") for name in DATA_INPUTS):
        return
    config = config.model_copy(update={"retries": 0})
    with suppress(Exception), Run.start(config, HeadStart(is_over)) as run:
        train_models(run, config, divide(run, config, read_ratings(run, config)))
