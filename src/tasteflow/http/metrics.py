"""Prometheus metrics. Each worker counts in a mapped file, and whichever is asked adds them up."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import cache

from prometheus_client import CollectorRegistry, Counter, Histogram, Metric, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tasteflow.http.following import State

_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)
_REQUESTS = Counter("tasteflow_requests", "Requests answered.", ["route", "status"], registry=None)
_SECONDS = Histogram("tasteflow_request_seconds", "The time to answer.", ["route"], registry=None, buckets=_BUCKETS)


@cache
def _recorders(route: str, status: int) -> tuple[Callable[[], None], Callable[[float], None]]:
    return _REQUESTS.labels(route, status).inc, _SECONDS.labels(route).observe


@dataclass(frozen=True)
class Measured:
    """ASGI middleware. It labels by route and never by address, which may name a user."""

    app: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started, status = time.perf_counter(), 500

        async def noting(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self.app(scope, receive, noting)
        finally:
            count, observe = _recorders(getattr(scope.get("route"), "path", "other"), status)
            count()
            observe(time.perf_counter() - started)


@dataclass(frozen=True, eq=False)
class _StateCollector(Collector):
    state: State

    def collect(self) -> Iterator[Metric]:
        healthy = not self.state.problems
        yield GaugeMetricFamily("tasteflow_healthy", "1 if the current version and settings answer.", healthy)
        if site := self.state.site:
            manifest = site.version.manifest
            created = GaugeMetricFamily(
                "tasteflow_version_created_seconds", "When the version that answers was made.", labels=["version"]
            )
            created.add_metric([manifest.version], datetime.fromisoformat(manifest.created).timestamp())
            yield created


def exposition(state: State) -> bytes:
    registry = CollectorRegistry()
    MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    registry.register(_StateCollector(state))
    return generate_latest(registry)
