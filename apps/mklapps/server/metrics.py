"""The server's figures for Prometheus."""

import time

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from mklapps.server.queue import Queue
from mklapps.server.served import Served


class Metrics:
    def __init__(self, served: Served, queue: Queue) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Counter(
            "mklvision_requests", "Answered requests", ["route", "status"], registry=registry
        )
        self.seconds = Histogram(
            "mklvision_request_seconds", "Time to answer", ["route"], registry=registry
        )
        self.pictures = Counter(
            "mklvision_pictures", "Uploaded pictures", ["status"], registry=registry
        )
        for name, text, read in (
            ("waiting_pictures", "Pictures in the queue", lambda: queue.pictures),
            ("model_swaps", "Model files taken since the start", lambda: served.swaps),
            ("model_refusals", "Model files refused since the start", lambda: served.refusals),
        ):
            Gauge(f"mklvision_{name}", text, registry=registry).set_function(read)


class Counting:
    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app, self._metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        start = time.perf_counter()

        async def noting(message: Message) -> None:
            if message["type"] == "http.response.start":
                route = getattr(scope.get("route"), "path", "other")  # never a client's own text
                self._metrics.requests.labels(route, message["status"]).inc()
                self._metrics.seconds.labels(route).observe(time.perf_counter() - start)
            await send(message)

        await self._app(scope, receive, noting)
