"""Kafka clients from the settings, with safe defaults and errors of one line."""

import ssl
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

from kafka import KafkaAdminClient, KafkaConsumer, TopicPartition, errors
from pydantic import SecretStr

from streamal.errors import SettingsError, StreamalError
from streamal.service.batches import make_lean
from streamal.service.bulk import send_all
from streamal.service.workarounds import LOGIN_ERRORS, Network, Producer
from streamal.settings import Settings
from streamal.settings.kafka import KafkaSettings

# The largest record that the service writes is a scorer's summary.
MAX_WRITTEN_BYTES = 8_000_000
# The library's buffer has no limit, so a Writer waits for the broker at these.
MAX_UNCONFIRMED_BYTES = 16 << 20
MAX_UNCONFIRMED_RECORDS = 20_000


class BrokerError(StreamalError):
    """Kafka failed or cannot be reached. The same call may work later."""


class AccessError(StreamalError):
    """Kafka does not accept who we are, or does not let us do something."""


def make_admin(settings: Settings) -> KafkaAdminClient:
    """A connected admin client."""
    return _connect(KafkaAdminClient, settings, {})


def make_consumer(settings: Settings, *, lean: bool = False, **options: Any) -> KafkaConsumer:
    """A connected consumer of committed records, which commits no offsets by itself.

    `options` are kafka-python's. With `lean`, `poll` gives `batches.Record`s, which cost far less.
    """
    session_ms = int(settings.kafka.session_timeout * 1000)
    defaults = {
        "enable_auto_commit": False,
        "auto_offset_reset": "earliest",
        "isolation_level": "read_committed",
        "allow_auto_create_topics": False,
        "metrics_enabled": False,
        "session_timeout_ms": session_ms,
        "heartbeat_interval_ms": session_ms // 5,
        "fetch_max_bytes": 8 << 20,
    }
    consumer = _connect(KafkaConsumer, settings, defaults | options)
    if lean:
        make_lean(consumer)
    return consumer


def make_producer(settings: Settings, **options: Any) -> Producer:
    """A connected, idempotent producer. `Writer` is the safer way to use one."""
    timeout_ms = int(settings.kafka.timeout * 1000)
    defaults = {
        "allow_auto_create_topics": False,
        "metrics_enabled": False,
        "compression_type": "lz4",
        "linger_ms": 20,
        "batch_size": 256 << 10,
        "max_request_size": MAX_WRITTEN_BYTES,
        "max_block_ms": timeout_ms,
        "delivery_timeout_ms": timeout_ms + 1000,
        "transaction_timeout_ms": timeout_ms,
    }
    producer: Producer = _connect(Producer, settings, defaults | options)
    return producer


class Writer:
    """Sends records and makes sure that they arrived, which `KafkaProducer.flush` does not.

    As a context manager it confirms what is left, and closes. Do not use it after an error.
    """

    def __init__(self, settings: Settings, **options: Any) -> None:
        self._settings = settings
        self.producer = make_producer(settings, **options)
        self._futures: list[Any] = []
        self._bytes = 0
        self.end_offset = 0  # just after the record that was confirmed last

    def send(
        self,
        topic: str,
        value: bytes | None,
        key: bytes | None = None,
        partition: int | None = None,
    ) -> None:
        """Queue a record."""
        try:
            self._futures.append(self.producer.send(topic, value, key, partition=partition))
        except errors.KafkaError as error:
            raise explain(self._settings, error, f"write to {topic}") from error
        self._count(len(value or b""))

    def send_all(self, topic: str, partition: int, records: Iterable[tuple[bytes, bytes]]) -> None:
        """Queue many keys and values at far less cost for each. Not for transactions."""
        with explained(self._settings, f"write to {topic}"):
            for future, size in send_all(self.producer, TopicPartition(topic, partition), records):
                self._futures.append(future)
                self._count(size)

    def confirm(self) -> None:
        """Wait until the broker has every queued record, or raise."""
        futures, self._futures, self._bytes = self._futures, [], 0
        if not futures:
            return
        with explained(self._settings, "write to Kafka"), self.producer.hurrying():
            for future in futures:
                self.end_offset = future.get(self._settings.kafka.timeout).offset + 1

    def close(self) -> None:
        """Close at once, dropping what is not confirmed."""
        self.producer.discard()

    def _count(self, size: int) -> None:
        self._bytes += size
        if self._bytes > MAX_UNCONFIRMED_BYTES or len(self._futures) > MAX_UNCONFIRMED_RECORDS:
            self.confirm()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        try:
            if kind is None:
                self.confirm()
        finally:
            self.close()


@contextmanager
def explained(settings: Settings, doing: str = "use Kafka") -> Iterator[None]:
    """Turn kafka-python's errors into ours. `doing` follows the word "cannot"."""
    try:
        yield
    except errors.KafkaError as error:
        raise explain(settings, error, doing) from error


def explain(settings: Settings, error: BaseException, doing: str) -> StreamalError:
    """The one-line error, with its remedy, for something that kafka-python raised."""
    kafka = settings.kafka
    start = f"cannot {doing} at {','.join(kafka.bootstrap_servers)}"
    cause = " ".join(str(error).split())[:300].removesuffix(": None") or type(error).__name__
    if isinstance(error, errors.SaslAuthenticationFailedError):
        return AccessError(
            f"{start}: authentication failed for the user {kafka.sasl_username!r}; "
            "check kafka.sasl_username, the password and kafka.sasl_mechanism"
        )
    if isinstance(error, LOGIN_ERRORS):
        return AccessError(
            f"{start}: it does not offer {kafka.sasl_mechanism} logins on that port; "
            "check kafka.sasl_mechanism and kafka.security_protocol"
        )
    if isinstance(error, ssl.SSLCertVerificationError):
        return AccessError(
            f"{start}: its certificate is not trusted ({error.verify_message}); "
            "check kafka.ssl_ca_file and the broker's name"
        )
    if isinstance(error, errors.AuthorizationError):
        return AccessError(f"{start}: {cause}; grant the access rights in docs/operations.md")
    if isinstance(error, errors.ProducerFencedError | errors.InvalidProducerEpochError):
        cause = "fenced: another trainer has taken over, or a transaction took too long"
    return BrokerError(f"{start}: {cause}")


def _connect(client: Callable[..., Any], settings: Settings, options: dict[str, Any]) -> Any:
    kafka = settings.kafka
    network = Network()
    config = {
        "bootstrap_servers": list(kafka.bootstrap_servers),
        "client_id": f"streamal-{settings.name}",
        "bootstrap_timeout_ms": int(kafka.connect_timeout * 1000),
        "request_timeout_ms": int(kafka.timeout * 1000),
        "reconnect_backoff_max_ms": 1000,
        "kafka_client": network,
        **_security(kafka),
        **options,
    }
    try:
        return client(**config)
    except (errors.KafkaError, OSError) as error:
        problem = explain(settings, network.abandon() or error, "connect to Kafka")
    if isinstance(problem, BrokerError):
        raise BrokerError(
            f"{problem}; check that a broker runs there (kafka.bootstrap_servers) "
            f"and speaks {kafka.security_protocol} (kafka.security_protocol)"
        )
    raise problem


def _security(kafka: KafkaSettings) -> dict[str, Any]:
    """Files are read for each new client. One that exists keeps the secret that it began with."""
    return {
        "security_protocol": kafka.security_protocol,
        "ssl_context": _tls_context(kafka) if "SSL" in kafka.security_protocol else None,
        "sasl_mechanism": kafka.sasl_mechanism,
        "sasl_plain_username": kafka.sasl_username,
        "sasl_plain_password": _secret(kafka.sasl_password, kafka.sasl_password_file),
    }


def _tls_context(kafka: KafkaSettings) -> ssl.SSLContext:
    # Without a password, OpenSSL would wait for one on the terminal.
    password = _secret(kafka.ssl_key_password, kafka.ssl_key_password_file) or ""
    files = f"kafka.ssl_ca_file {kafka.ssl_ca_file}"
    try:
        context = ssl.create_default_context(cafile=kafka.ssl_ca_file)
        if kafka.ssl_cert_file:
            files = f"kafka.ssl_cert_file {kafka.ssl_cert_file} with its key and password"
            context.load_cert_chain(kafka.ssl_cert_file, kafka.ssl_key_file, password)
    except OSError as error:
        raise SettingsError(f"cannot load {files}: {error.strerror}") from None
    return context


def _secret(value: SecretStr | None, file: Path | None) -> str | None:
    if file is None:
        return value.get_secret_value() if value else None
    try:
        return file.read_text(encoding="utf-8").rstrip("\r\n")
    except (OSError, UnicodeError) as error:
        reason = error.strerror if isinstance(error, OSError) else "it is not UTF-8"
        raise SettingsError(f"cannot read the password file {file}: {reason}") from None
