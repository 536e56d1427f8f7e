"""A real Dask scheduler and workers, each a process."""

import os
import subprocess
import sys
from contextlib import ExitStack, contextmanager

from distributed import Client


@contextmanager
def started_cluster(folder, workers, protocol="tcp"):
    shared = ["--scheduler-file", folder / "address.json", "--host", "127.0.0.1", "--no-dashboard"]
    shared += ["--dashboard-address", "127.0.0.1:0", "--protocol", protocol]
    with ExitStack() as stack:

        def start(*arguments):
            command = [sys.executable, "-m", "dask", *arguments, *shared]
            environment = os.environ | {"DASK_CONFIG": str(folder / "dask.yaml")}
            process = subprocess.Popen(command, cwd=folder, env=environment, stderr=subprocess.DEVNULL)
            stack.callback(process.wait)
            stack.callback(process.kill)

        start("scheduler", "--port", "0")
        for _ in range(workers):
            start("worker", "--nthreads", "1", "--no-nanny", "--local-directory", folder)
        client = stack.enter_context(Client(scheduler_file=folder / "address.json", set_as_default=False, timeout=120))
        client.wait_for_workers(workers, 120)
        yield client
