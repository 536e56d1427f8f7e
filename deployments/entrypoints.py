"""The flows as deployments run them, each in a process of its own that must not outlive its server."""

import os
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from prefect import Flow, State
from prefect.client.schemas.objects import FlowRun
from tasteflow.deployments.claims import claim
from tasteflow.deployments.watchdog import ServerLost, watching_server
from tasteflow.flows.compare import compare as _compare
from tasteflow.flows.recommend import recommend as _recommend
from tasteflow.flows.retrain import retrain as _retrain
from tasteflow.flows.rollback import rollback as _rollback

HOME_VARIABLE = "_TASTEFLOW_PREFECT_HOME"
"""Set by `up` for the runs that it starts."""

_until_exit = ExitStack()


def _supervise(flow: Flow[..., Any], flow_run: FlowRun, state: State[Any]) -> None:
    def give_up() -> None:
        print(f"{flow_run.name}: {ServerLost()}", file=sys.stderr, flush=True)
        os._exit(1)  # the store is safe from this as from any kill

    if home := os.environ.get(HOME_VARIABLE):
        _until_exit.enter_context(claim(Path(home), flow_run.id))
    _until_exit.enter_context(watching_server(give_up))


retrain = _retrain.with_options(on_running=[_supervise])
recommend = _recommend.with_options(on_running=[_supervise])
compare = _compare.with_options(on_running=[_supervise])
rollback = _rollback.with_options(on_running=[_supervise])
