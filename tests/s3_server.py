"""SeaweedFS, a real S3 server, on loopback."""

import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager

import pytest
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from botocore.session import Session

_PORTS = [f"-{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]


@contextmanager
def started_s3(folder):
    """Yields a client. The AWS variables name the server meanwhile, and it has the bucket `exports`."""
    with ExitStack() as probes:
        ports = {flag: probes.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for flag in _PORTS}
    command = ["weed", "server", "-dir=.", "-ip=127.0.0.1", "-s3", "-s3.port.iceberg=0", "-master.telemetry=false"]
    command += ["-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock", "-master.peers=none"]
    command += ["-master.volumeSizeLimitMB=100", "-volume.max=100"]
    command += ["-filer.saveToFilerLimit=100000", *(f"{flag}={port}" for flag, port in ports.items())]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{ports['-s3.port']}")
        patch.setenv("AWS_ACCESS_KEY_ID", "test")
        patch.setenv("AWS_SECRET_ACCESS_KEY", "test")
        patch.setenv("AWS_DEFAULT_REGION", "us-east-1")
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        with subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL) as server:
            try:
                yield _when_ready(server)
            finally:
                server.kill()


def _when_ready(server):
    client = Session().create_client("s3", config=Config(retries={"total_max_attempts": 1}))
    for _ in range(600):
        assert server.poll() is None, "SeaweedFS stopped"
        try:
            if not client.list_buckets()["Buckets"]:
                client.create_bucket(Bucket="exports")
            # It takes small objects before it has anywhere to put a large one.
            client.put_object(Bucket="exports", Key="ready", Body=bytes(200_000))
            return client
        except BotoCoreError, ClientError:
            time.sleep(0.2)
    raise TimeoutError("SeaweedFS did not start")
