"""The flows as deployments run them, each in a process of its own that must not outlive its server."""

import atexit
import os
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from prefect import Flow, State
from prefect.client.schemas.objects import FlowRun
from tasteflow.deployments.claims import claim
from tasteflow.deployments.watchdog import ServerLost, drop_network_tracebacks, watching_server
from tasteflow.flows.compare import compare as _compare
from tasteflow.flows.recommend import recommend as _recommend
from tasteflow.flows.retrain import retrain as _retrain
from tasteflow.flows.rollback import rollback as _rollback

HOME_VARIABLE = "_TASTEFLOW_PREFECT_HOME"
"""Set by `up` for the runs that it starts."""


def supervise(flow: Flow[..., Any], flow_run: FlowRun, state: State[Any]) -> None:
    def give_up(_: int | None) -> None:
        print(f"{flow_run.name}: {ServerLost()}", file=sys.stderr, flush=True)
        os._exit(1)  # the store is safe from this as from any kill

    drop_network_tracebacks()
    until_exit = ExitStack()
    atexit.register(until_exit.close)
    if home := os.environ.get(HOME_VARIABLE):
        until_exit.enter_context(claim(Path(home), flow_run.id))
    until_exit.enter_context(watching_server(give_up))


retrain = _retrain.with_options(on_running=[supervise])
recommend = _recommend.with_options(on_running=[supervise])
compare = _compare.with_options(on_running=[supervise])
rollback = _rollback.with_options(on_running=[supervise])
