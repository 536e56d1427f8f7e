"""A real Dask scheduler and workers, each a process. The tests use them too."""

import os
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from tempfile import mkdtemp

from distributed import Client


@contextmanager
def started_cluster(folder, workers, protocol="tcp", flags=(), before_worker=(), for_scheduler=None):
    """Each process has a folder of its own for copies of a bucket, as if on another machine."""
    shared = ["--scheduler-file", folder / "address.json", "--host", "127.0.0.1", "--no-dashboard"]
    shared += ["--dashboard-address", "127.0.0.1:0", "--protocol", protocol]
    with ExitStack() as stack:

        def start(*arguments, before=(), variables=None):
            command = [*before, sys.executable, "-m", "dask", *arguments, *shared]
            own = {"DASK_CONFIG": str(folder / "dask.yaml"), "XDG_STATE_HOME": mkdtemp(prefix="state-", dir=folder)}
            environment = os.environ | own | (variables or {})
            process = subprocess.Popen(command, cwd=folder, env=environment, stderr=subprocess.DEVNULL)
            stack.callback(process.wait)
            stack.callback(process.kill)

        start("scheduler", "--port", "0", variables=for_scheduler)
        for _ in range(workers):
            start("worker", "--nthreads", "1", "--no-nanny", "--local-directory", folder, *flags, before=before_worker)
        client = stack.enter_context(Client(scheduler_file=folder / "address.json", set_as_default=False, timeout=120))
        client.wait_for_workers(workers, 120)
        yield client


def bytes_received(client):
    """By the scheduler, since this was first called. Whatever passes through it arrives there."""

    def count():
        from distributed.comm import tcp

        if not hasattr(tcp, "received"):
            tcp.received, decode = 0, tcp.from_frames

            def counting(frames, **options):
                tcp.received += sum(memoryview(frame).nbytes for frame in frames)
                return decode(frames, **options)

            tcp.from_frames = counting
        return tcp.received

    return client.run_on_scheduler(count)
