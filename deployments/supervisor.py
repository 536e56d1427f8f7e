"""What `up` does while it runs: keeps the runners going, and the server's records true."""

import os
import time
from collections.abc import Callable
from concurrent.futures import wait
from dataclasses import dataclass, field
from pathlib import Path
from uuid import UUID

from prefect import get_client
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.filters import FlowRunFilter
from prefect.runner import Runner

from tasteflow.config.schema import Config
from tasteflow.deployments import backlog, claims
from tasteflow.deployments.api_server import ApiServer
from tasteflow.deployments.database import prune
from tasteflow.deployments.definitions import deployments, retire_others
from tasteflow.deployments.entrypoints import HOME_VARIABLE
from tasteflow.deployments.home import make_private
from tasteflow.deployments.parameters import record_environment
from tasteflow.deployments.runners import make_runners, running
from tasteflow.deployments.watchdog import (
    ServerLost,
    drop_network_tracebacks,
    interrupted_if_server_lost,
    server_answers,
)
from tasteflow.errors import InputError
from tasteflow.store.versions import Store

_TICK_SECONDS = 2


@dataclass
class Supervisor:
    config: Config
    load: Callable[[], Config]
    file: Path
    own_server: bool
    announce: Callable[[str], None]
    api: ApiServer
    _retrain: UUID = field(init=False)
    _file_written: int | None = None

    @property
    def _home(self) -> Path:
        return Store(self.config.store).prefect_home

    def run(self, address: str) -> None:
        """Until interrupted. It outlasts an outage of the user's own server."""
        os.environ[HOME_VARIABLE] = str(self._home)
        drop_network_tracebacks()
        while True:
            try:
                with interrupted_if_server_lost(), get_client(sync_client=True) as client:
                    self._serve(client, address)
            except ServerLost:
                if self.own_server:
                    raise
                self.announce("Lost the Prefect server. Waiting for it to come back.")
            while not server_answers():
                time.sleep(_TICK_SECONDS)

    def _serve(self, client: SyncPrefectClient, address: str) -> None:
        runners, schedule = self._recover(client), self.config.schedule
        catching_up = schedule.cron and backlog.catch_up(client, self._retrain)
        self.announce(f"Prefect UI: {address}")
        if self.own_server:
            self.announce("`tasteflow password` prints its password.")
        self.announce(
            f"Retraining on {schedule.cron} ({schedule.timezone})." if schedule.cron else "No schedule is set."
        )
        if catching_up:
            self.announce("Retraining now, because a run was missed or cut short.")
        with running(runners) as stopped:
            while True:
                # Listed before the pause, in which a runner can say more exactly how its run ended.
                dead = claims.abandoned(self._home)
                if wait([stopped], _TICK_SECONDS).done:
                    raise OSError(f"Prefect's runner stopped: {stopped.exception()!r}")
                self._keep_up(client, dead)

    def _keep_up(self, client: SyncPrefectClient, dead: list[UUID]) -> None:
        steps: list[Callable[[], object]] = [
            lambda: make_private(self._home),
            lambda: self._apply_edits(client),
            lambda: self.api.keep_running(self.config, self.file),
            lambda: backlog.collapse(client, self._retrain),
            lambda: claims.report_dead(client, self._home, dead),
            lambda: prune(self._home) if self.own_server else None,
        ]
        for step in steps:
            try:
                step()
            except Exception as error:  # the schedule must go on, and so must the other steps
                self.announce(f"Upkeep failed, and will be tried again: {type(error).__name__}: {error}")

    def _recover(self, client: SyncPrefectClient) -> list[Runner]:
        """Register the deployments, and clear up after the last `up`, however it ended."""
        record_environment(self._home)
        defined = deployments(self.config)
        runners = make_runners(defined, self._home)
        ids = {flow: client.read_deployment_by_name(each.full_name).id for flow, each in defined.items()}
        self._retrain = ids["retrain"]
        retire_others(client, Store(self.config.store), ids.values(), self.own_server)
        # A run killed as it started has no claim yet. On a shared server, other runs are not ours to judge.
        ours = {} if self.own_server else {"deployment_id": {"any_": list(ids.values())}}
        under_way = FlowRunFilter.model_validate({"state": {"type": {"any_": claims.UNDER_WAY}}, **ours})
        unfinished = {run.id for run in client.read_flow_runs(flow_run_filter=under_way)}
        claims.report_dead(client, self._home, unfinished.union(claims.abandoned(self._home)))
        backlog.bring_up_to_date(client, self._retrain)
        return runners

    def _apply_edits(self, client: SyncPrefectClient) -> None:
        """The deployments hold the settings as parameters, so an edit to the file must reach them."""
        written = self.file.stat().st_mtime_ns if self.file.exists() else self._file_written
        if written == self._file_written:
            return
        try:
            changed = self.load()
            if (changed.store, changed.schedule.name) != (self.config.store, self.config.schedule.name):
                raise InputError("A new store or deployment name needs a restart.")
            if changed != self.config:
                record_environment(self._home)
                for deployment in deployments(changed).values():
                    deployment.apply()
                backlog.bring_up_to_date(client, self._retrain)
                self.config = changed
                self.announce(f"Applied the changes to {self.file}.")
        except InputError as error:
            self.announce(f"The settings stay as they were. {error}")
        self._file_written = written
