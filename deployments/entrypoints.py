"""The flows as deployments run them, each in a process of its own that must not outlive its server, or hang."""

import atexit
import os
import sys
from contextlib import ExitStack
from contextvars import copy_context
from pathlib import Path
from threading import Timer
from typing import Any

from prefect import Flow, State, get_client
from prefect.client.schemas.objects import FlowRun
from prefect.states import Crashed

from tasteflow.config.schema import ScheduleConfig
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

    def time_out() -> None:
        """Prefect's own time limit cannot reach a run that is stuck in a driver."""
        message = f"It was stopped after {hours:g} hours. Check the source, or raise max_hours under [schedule]."
        try:
            get_client(sync_client=True).set_flow_run_state(flow_run.id, Crashed(message=message), force=True)
        finally:
            os._exit(0)  # with any other status, the runner would put its own message in place of this one

    hours = ScheduleConfig(**(flow_run.parameters.get("config") or {}).get("schedule", {})).max_hours
    limit = Timer(hours * 3600, copy_context().run, [time_out])
    limit.daemon = True
    limit.start()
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
