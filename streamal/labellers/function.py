"""Answer requests with a Python function, such as a costly model or an API."""

import asyncio
import inspect
import random
import threading
import time
import traceback
from collections.abc import Callable, Coroutine
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any

from streamal.engine.answers import labeller_name
from streamal.errors import SettingsError
from streamal.labellers.desk import Desk, keep_going
from streamal.labellers.open_requests import match_class
from streamal.messages import Request
from streamal.service import log
from streamal.settings import Settings

Function = Callable[[Request], Any]

MAX_CONCURRENCY = 1000
# After its retries a request rests, twice as long each time. It is not skipped: a skip is paid
# for and replaced, so an outage would use up the budget.
REST_SECONDS = 300.0
_MAX_BACKOFF_SECONDS = 60.0


class _NotAClassError(Exception):
    pass


def serve(
    function: Function,
    settings: Settings,
    *,
    labeller: str | None = None,
    concurrency: int = 4,
    retries: int = 3,
    backoff_seconds: float = 1.0,
    show_errors: bool = False,
    stop: threading.Event | None = None,
) -> None:
    """Answer requests with `function(request)`, which returns a class, or None to skip.

    It may be `async`. Each answer is sent as soon as it is known, and a request with an answer
    on the topic is never passed to the function again, by this process or another. Once `stop`
    is set, or on Ctrl-C, the calls under way are finished and sent.
    """
    if not 1 <= concurrency <= MAX_CONCURRENCY or retries < 0:
        raise SettingsError(f"concurrency must be 1 to {MAX_CONCURRENCY}, and retries at least 0")
    name = labeller_name(labeller) or getattr(function, "__name__", type(function).__name__)
    stop = stop or threading.Event()
    caller = _Caller(function, retries, backoff_seconds, show_errors, stop)
    with Desk(settings) as desk, caller, ThreadPoolExecutor(concurrency) as pool:
        worker = _Worker(desk, name, concurrency, lambda request: pool.submit(caller, request))
        log.info("labeller_started", labeller=name, concurrency=concurrency)
        try:
            keep_going(worker.step, stop)
        finally:
            stop.set()
            worker.finish()


class _Worker:
    def __init__(
        self, desk: Desk, name: str, slots: int, start: Callable[[Request], Future[str | None]]
    ) -> None:
        self._desk = desk
        self._name = name
        self._slots = slots
        self._start = start
        self._running: dict[Future[str | None], Request] = {}
        self._rests: dict[str, tuple[int, float]] = {}  # how many so far, and when this one ends

    def step(self) -> None:
        self._desk.refresh(0 if self._running else 0.5)
        if free := self._slots - len(self._running):
            for request in self._desk.take(self._name, free, self._busy() | self._resting()):
                self._running[self._start(request)] = request
        self._collect()

    def finish(self) -> None:
        """Send what has been paid for, however long Kafka takes to come back."""
        done = threading.Event()
        keep_going(lambda: self._collect() if self._running else done.set(), done)

    def _collect(self) -> None:
        for call in wait(self._running, 0.25, FIRST_COMPLETED).done:
            request = self._running[call]
            if call.exception() is None:
                self._desk.answer(request, call.result(), self._name)
            else:
                self._rest(request.request_id)
            del self._running[call]  # only now, so that a failed send is made again
        self._desk.renew(self._busy())

    def _busy(self) -> set[str]:
        return {request.request_id for request in self._running.values()}

    def _rest(self, request_id: str) -> None:
        rests, _ = self._rests.get(request_id, (0, 0.0))
        waiting = {request.request_id for request in self._desk.requests.waiting(time.time())}
        self._rests = {key: rest for key, rest in self._rests.items() if key in waiting}
        self._rests[request_id] = (rests + 1, time.monotonic() + REST_SECONDS * 2**rests)
        self._desk.release([request_id])

    def _resting(self) -> set[str]:
        return {key for key, (_, until) in self._rests.items() if until > time.monotonic()}


class _Caller:
    """Calls the function with retries. All coroutines share a loop, as async clients require."""

    def __init__(
        self,
        function: Function,
        retries: int,
        backoff_seconds: float,
        show_errors: bool,
        stop: threading.Event,
    ) -> None:
        self._function = function
        self._retries = retries
        self._backoff_seconds = backoff_seconds
        self._show_errors = show_errors
        self._stop = stop

    def __enter__(self) -> None:
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    def __exit__(self, *_: object) -> None:
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def __call__(self, request: Request) -> str | None:
        attempt = 0
        while True:
            try:
                return self._once(request)
            except Exception as error:
                attempt += 1
                cause = self._describe(error)
                log.warning("call_failed", request_id=request.request_id, detail=cause)
                pause = min(_MAX_BACKOFF_SECONDS, self._backoff_seconds * 2 ** min(attempt - 1, 20))
                if attempt > self._retries or self._stop.wait(pause * random.uniform(0.5, 1.5)):
                    raise

    def _once(self, request: Request) -> str | None:
        label = self._function(request)
        if isinstance(label, Coroutine):
            label = asyncio.run_coroutine_threadsafe(label, self._loop).result()
        if inspect.isroutine(getattr(label, "item", None)):
            label = label.item()  # numpy's and torch's scalars
        if label is None:
            return None
        if (name := match_class(request, label)) is None:
            raise _NotAClassError(f"{label!r:.60} is not one of the request's classes")
        return name

    def _describe(self, error: Exception) -> str:
        if isinstance(error, _NotAClassError):
            return str(error)
        # A client's message often quotes the URL or header that holds its key.
        frame = traceback.extract_tb(error.__traceback__)[-1]
        place = f"{type(error).__name__} at {Path(frame.filename).name}:{frame.lineno}"
        return f"{place}: {error}" if self._show_errors else f"{place} (see --show-errors)"
