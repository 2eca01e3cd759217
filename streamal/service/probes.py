"""The HTTP server of `/metrics`, `/healthz` and `/readyz`."""

import math
import socket
import socketserver
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from typing import Any

from prometheus_client import CollectorRegistry, MetricsHandler

from streamal.errors import SettingsError
from streamal.settings.schema import MetricsSettings

STUCK_SECONDS = 900.0  # longer than the restore of any ledger that fits in memory


class Health:
    """What each part of a replica says of itself. Any thread may call it."""

    def __init__(self) -> None:
        self._turned_at: dict[str, float] = {}
        self._problems: dict[str, tuple[str, float]] = {}  # and the time from which each holds

    def turn(self, part: str) -> None:
        """Its loop has turned. Liveness means only this, never that the broker is up."""
        self._turned_at[part] = time.monotonic()

    def unready(self, part: str, problem: str, *, after_seconds: float = 0.0) -> None:
        """It is not ready, or will not be unless it says otherwise in time."""
        self._problems[part] = (problem, time.monotonic() + after_seconds)

    def ready(self, part: str) -> None:
        """It is ready."""
        self._problems.pop(part, None)

    def is_ready(self, part: str) -> bool:
        """Whether it has no problem now."""
        return self._problems.get(part, ("", math.inf))[1] > time.monotonic()

    def remove(self, part: str) -> None:
        """It has ended, as it should."""
        self._turned_at.pop(part, None)
        self.ready(part)

    def stuck(self) -> list[str]:
        """Why the replica should be restarted."""
        since = time.monotonic() - STUCK_SECONDS
        return [f"{part}: stuck" for part, at in self._turned_at.copy().items() if at < since]

    def problems(self) -> list[str]:
        """Why the replica is not ready."""
        now, problems = time.monotonic(), self._problems.copy()
        return [f"{part}: {text}" for part, (text, since) in problems.items() if since <= now]


@contextmanager
def serve(
    address: MetricsSettings, registry: CollectorRegistry, health: Health | None = None
) -> Iterator[str]:
    """Serve in the background, and give the base URL."""
    try:
        server = _Server(address, registry, health or Health())
    except (OSError, UnicodeError) as error:
        raise SettingsError(
            f"cannot serve metrics on {address.host}:{address.port}: "
            f"{getattr(error, 'strerror', None) or error}; choose another metrics.port or "
            "metrics.host (STREAMAL_METRICS_PORT, STREAMAL_METRICS_HOST)"
        ) from None
    with server:
        threading.Thread(target=server.serve_forever, name="http", daemon=True).start()
        host = f"[{address.host}]" if ":" in address.host else address.host
        try:
            yield f"http://{host}:{server.socket.getsockname()[1]}"
        finally:
            server.shutdown()


class _Server(socketserver.ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True

    def __init__(self, address: MetricsSettings, registry: CollectorRegistry, health: Health):
        self.address_family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
        self.checks = {"/healthz": health.stuck, "/readyz": health.problems}
        super().__init__((address.host, address.port), _Handler.factory(registry))

    def handle_error(self, *_: Any) -> None:
        """A client that hangs up is no news."""


class _Handler(MetricsHandler):
    server: _Server
    timeout = 10  # seconds; a silent client must not keep its thread

    def do_GET(self) -> None:  # noqa: N802
        path = self.path.partition("?")[0]
        if path == "/metrics":
            super().do_GET()
        elif check := self.server.checks.get(path):
            problems = check()
            status = HTTPStatus.SERVICE_UNAVAILABLE if problems else HTTPStatus.OK
            self._reply(status, "\n".join(problems) or "ok")
        else:
            self._reply(HTTPStatus.NOT_FOUND, "try /metrics, /healthz or /readyz")

    def _reply(self, status: HTTPStatus, text: str) -> None:
        body = f"{text}\n".encode()
        self.send_response(status)
        self.send_header("Content-Type", "text/plain; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
