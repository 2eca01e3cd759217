"""Background work whose end, or error, can be waited for."""

import threading
from collections.abc import Callable
from concurrent.futures import Future


def in_thread(name: str, work: Callable[[], None]) -> Future[None]:
    """Run in a thread that, unlike an executor's, does not keep the process from ending."""
    future: Future[None] = Future()

    def run() -> None:
        try:
            work()
            future.set_result(None)
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, name=name, daemon=True).start()
    return future
