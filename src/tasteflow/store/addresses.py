"""Where a store's servers are, so that each can link to the other. An address holds while its file is locked."""

import fcntl
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Literal

from tasteflow.store.versions import Store

Service = Literal["explorer", "prefect-ui"]


@contextmanager
def advertising(store: Store, service: Service, address: str) -> Iterator[None]:
    """It does nothing on a read-only store, or if another such server was there first."""
    with ExitStack() as stack:
        with suppress(OSError):
            file = stack.enter_context((store.root / f"{service}.address").open("a", encoding="utf-8"))
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            file.truncate(0)
            print(address, file=file, flush=True)
        yield


def advertised(store: Store, service: Service) -> str | None:
    with suppress(OSError), (store.root / f"{service}.address").open(encoding="utf-8") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return file.read().strip() or None
    return None
