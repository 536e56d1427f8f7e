"""`tasteflow up`: serves a store's deployments until it is stopped."""

import signal
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

from tasteflow.config.schema import Config
from tasteflow.deployments.api_server import ApiServer
from tasteflow.deployments.session import hosted_session
from tasteflow.store.addresses import advertising
from tasteflow.store.versions import Store


def up(load: Callable[[], Config], file: Path, host: str, port: int, announce: Callable[[str], None]) -> None:
    """Runs until Ctrl-C or SIGTERM. `load` gives the settings, and is called again whenever `file` changes."""
    config = load()
    if config.schedule.cron:
        config.data.require_source()
    store = Store(config.store)
    store.create()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    with suppress(KeyboardInterrupt), hosted_session(store, host, port) as (address, own_server):
        from tasteflow.deployments.supervisor import Supervisor

        with advertising(store, "prefect-ui", address), closing(ApiServer(announce)) as api:
            Supervisor(config, load, file, own_server, announce, api).run(address)
