"""The `[kafka]` table."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, model_validator

from streamal.settings.values import Names, Seconds, Table


def _upper(value: Any) -> Any:
    return value.upper() if isinstance(value, str) else value


def _check_addresses(addresses: tuple[str, ...]) -> tuple[str, ...]:
    for address in addresses:
        match = re.fullmatch(r"(?:[\w.-]+|\[[\w:.%]+\])(?::(\d{1,5}))?", address)
        if not match or int(match[1] or 0) > 65_535:
            # The address is not quoted, since a URL may hold a password.
            raise ValueError("give each broker as host:port, with no scheme, user or path")
    return addresses


def _check_topic(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9._-]{1,249}", name) or name in (".", ".."):
        raise ValueError(f"{name!r} is not a topic name: use letters, digits, '.', '_' and '-'")
    return name


TopicName = Annotated[str, AfterValidator(_check_topic)]
Protocol = Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"]
Mechanism = Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"]


class KafkaSettings(Table):
    """How to reach the broker, and which topics to use.

    The private topics have no setting. They follow the service's name, as the transactional id
    that guards them does, so two services cannot be pointed at one ledger.
    """

    bootstrap_servers: Annotated[Names, AfterValidator(_check_addresses)] = Field(
        ("localhost:9092",), min_length=1, description="Brokers, as host:port."
    )

    events_topic: TopicName | None = Field(
        None, description="Where events arrive; else `NAME.events`."
    )
    requests_topic: TopicName | None = Field(
        None, description="Where requests go; else `NAME.requests`."
    )
    answers_topic: TopicName | None = Field(
        None, description="Where answers arrive; else `NAME.answers`."
    )
    labels_topic: TopicName | None = Field(
        None, description="Where settled labels go; else `NAME.labels`."
    )
    predictions_topic: TopicName | None = Field(
        None, description="Where predictions go; else `NAME.predictions`."
    )
    rejected_topic: TopicName | None = Field(
        None, description="Where dead letters go; else `NAME.rejected`."
    )
    create_topics: bool = Field(
        True, description="Create the service's missing topics; else say which to create."
    )
    partitions: int = Field(
        6, ge=1, le=10_000, description="Partitions of a new events or predictions topic."
    )
    replication_factor: int | None = Field(
        None, ge=1, le=100, description="Replicas of new topics; else 3, or one for each broker."
    )
    start_from: Literal["earliest", "latest"] = Field(
        "earliest", description="Where a new service starts to read events."
    )

    security_protocol: Annotated[Protocol, BeforeValidator(_upper)] = Field(
        "PLAINTEXT", description="`SSL` and `SASL_SSL` use TLS, and check the broker's name."
    )
    ssl_ca_file: Path | None = Field(
        None, description="PEM certificates to trust; else the system's."
    )
    ssl_cert_file: Path | None = Field(None, description="A PEM client certificate.")
    ssl_key_file: Path | None = Field(
        None, description="The certificate's PEM key, if it is not in the same file."
    )
    ssl_key_password: SecretStr | None = Field(None, description="The key's password.")
    ssl_key_password_file: Path | None = Field(None, description="A file that holds it instead.")
    sasl_mechanism: Annotated[Mechanism | None, BeforeValidator(_upper)] = Field(
        None, description="How to log in."
    )
    sasl_username: str | None = Field(None, description="The user to log in as.")
    sasl_password: SecretStr | None = Field(None, description="The user's password.")
    sasl_password_file: Path | None = Field(None, description="A file that holds it instead.")

    connect_timeout: Seconds = Field(
        15.0, le=3600, description="How long to try to reach a broker at start."
    )
    timeout: Seconds = Field(
        30.0, ge=2, le=300, description="How long a request or a transaction may take."
    )
    session_timeout: Seconds = Field(
        10.0, ge=1, le=300, description="How long a replica may be silent before it is replaced."
    )

    @model_validator(mode="after")
    def _check_security(self) -> Self:
        given = [name for name, value in self if value is not None]
        for secret in ("sasl_password", "ssl_key_password"):
            if secret in given and f"{secret}_file" in given:
                raise ValueError(f"set {secret} or {secret}_file, not both")
        # Ignoring these would leave a connection open that the user believes is protected.
        for part, wanted in (("SSL", "SSL or SASL_SSL"), ("SASL", "SASL_SSL or SASL_PLAINTEXT")):
            unused = [name for name in given if name.startswith(part.lower())]
            if unused and part not in self.security_protocol:
                raise ValueError(f"{unused[0]} is set, so security_protocol must be {wanted}")
        password = self.sasl_password or self.sasl_password_file
        can_log_in = self.sasl_mechanism and self.sasl_username and password
        if "SASL" in self.security_protocol and not can_log_in:
            raise ValueError(
                f"{self.security_protocol} needs sasl_mechanism, sasl_username, "
                "and sasl_password or sasl_password_file"
            )
        if self.ssl_key_file and not self.ssl_cert_file:
            raise ValueError("ssl_key_file needs ssl_cert_file")
        return self
