"""Where kafka-python 3.0 does not behave as a daemon needs.

Only this module, `batches` and `bulk` touch the library's private names, which is why its version
is pinned to 3.0.x.
"""

import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from kafka import KafkaProducer
from kafka.errors import (
    IllegalSaslStateError,
    KafkaConnectionError,
    KafkaTimeoutError,
    SaslAuthenticationFailedError,
    UnsupportedSaslMechanismError,
)
from kafka.net.compat import KafkaNetClient
from kafka.net.manager import KafkaConnectionManager
from kafka.net.selector import NetworkSelector
from kafka.net.transport import KafkaSSLTransport, KafkaTCPTransport

LOGIN_ERRORS = (SaslAuthenticationFailedError, UnsupportedSaslMechanismError, IllegalSaslStateError)
RECEIVE_BYTES = 1 << 20


def _receive(transport: Any) -> tuple[bytes, Exception | None]:
    """Read what a socket holds. The library's own way has two faults.

    It reads 4 KB at a time, and waits for the interpreter's lock after each read. And when a broker
    refuses a login and hangs up, it drops the cause. Here the next call finds the socket closed.
    """
    chunks, error = [], None
    try:
        while chunk := transport._sock.recv(RECEIVE_BYTES):
            chunks.append(chunk)
        error = KafkaConnectionError("socket disconnected")
    except (BlockingIOError, InterruptedError, ssl.SSLWantReadError, ssl.SSLWantWriteError):
        pass
    except Exception as cause:
        error = KafkaConnectionError(cause)
    return b"".join(chunks), None if chunks else error


KafkaTCPTransport._sock_recv = KafkaSSLTransport._sock_recv = _receive


class Connections(KafkaConnectionManager):  # type: ignore[misc]
    """Keeps the cause of a failed first connection, which the library only logs."""

    failure: BaseException | None = None

    def get_connection(self, *arguments: Any, **options: Any) -> Any:
        if self.bootstrapped:
            return super().get_connection(*arguments, **options)
        # Trying a wrong password again until the timeout could get the user locked out.
        if self.failure and isinstance(self.failure, (*LOGIN_ERRORS, ssl.SSLCertVerificationError)):
            raise self.failure
        connection = super().get_connection(*arguments, **options)
        connection.init_future.add_errback(self._note)
        return connection

    def _note(self, error: BaseException) -> None:
        if self.failure is None or not isinstance(error, KafkaTimeoutError):
            is_tls = isinstance(error.__context__, ssl.SSLError)
            self.failure = error.__context__ if is_tls else error


class Network:
    """A client's `kafka_client`, kept so that a constructor that fails leaves no thread behind."""

    def __init__(self) -> None:
        self._client: Any = None
        self._connections: Connections | None = None

    def __call__(self, **config: Any) -> Any:
        selector = NetworkSelector(**config)
        self._connections = Connections(selector, **config)
        self._client = KafkaNetClient(selector, self._connections)
        return self._client

    def abandon(self) -> BaseException | None:
        """Close it, and return why it could not connect."""
        if self._connections is None:
            return None
        failure = self._connections.failure
        self._client.close()
        return failure


class Producer(KafkaProducer):  # type: ignore[misc]
    """A producer that stays fenced once it is fenced, and whose every call ends."""

    def init_transactions(self) -> None:
        # After some errors the library bumps its epoch, drops the open transaction and reports
        # the next commit as a success. If the bump is refused it initialises afresh, which would
        # fence our successor. Without bumps, those errors are final.
        self._transaction_manager._supports_epoch_bump = lambda: False
        super().init_transactions()

    def commit_transaction(self) -> None:
        """Commit, or raise. After a timeout the commit may still have happened."""
        result = self._transaction_manager.begin_commit()
        self._sender.wakeup()
        if not result.wait(self.config["transaction_timeout_ms"]):
            raise KafkaTimeoutError("a transaction was not confirmed in time")

    @contextmanager
    def hurrying(self) -> Iterator[None]:
        """Send without lingering. `flush` does so too, but raises if a batch has to be split."""
        self._accumulator.begin_flush()
        self._sender.wakeup()
        try:
            yield
        finally:
            self._accumulator._flushes_in_progress.decrement()

    def discard(self) -> None:
        """Close at once. `close` raises, and stays open, while any record is unacknowledged."""
        self._closed = True
        self._unregister_cleanup()
        self._sender.force_close()
