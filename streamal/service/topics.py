"""The service's topics: their names, how to create them, and which settings they must have."""

import time
import uuid
from collections.abc import Iterable
from typing import Any, NamedTuple, Self

from kafka import KafkaAdminClient, TopicPartition, errors
from kafka.admin import ConfigResource

from streamal.errors import SettingsError
from streamal.service.clients import MAX_WRITTEN_BYTES, AccessError, BrokerError, explained
from streamal.settings import Settings

HOUR_MS = 3_600_000
DAY_MS = 24 * HOUR_MS
NO_ID = str(uuid.UUID(int=0))  # as on brokers before 2.8


class Topics(NamedTuple):
    """The topics' names, by role."""

    events: str
    requests: str
    answers: str
    labels: str
    predictions: str
    rejected: str
    claims: str
    ledger: str
    examples: str
    state: str
    candidates: str
    control: str

    @classmethod
    def of(cls, settings: Settings) -> Self:
        """The names that the settings give."""
        roles: dict[str, str] = {}
        for role in cls._fields:
            name = getattr(settings.kafka, f"{role}_topic", None) or f"{settings.name}.{role}"
            if name in roles:
                raise SettingsError(f"{name!r} cannot be the topic of {roles[name]} and of {role}")
            roles[name] = role
        return cls(*roles)


class Topic(NamedTuple):
    """A topic as the broker has it now."""

    name: str
    id: str  # changes when the topic is deleted and created again
    partition_count: int
    replicas: int

    @property
    def partitions(self) -> list[TopicPartition]:
        return [TopicPartition(self.name, number) for number in range(self.partition_count)]

    def source(self, partition: int) -> str:
        """A name for a partition under which its offsets never change their meaning."""
        return f"{self.id}/{partition}"


def _kept(ms: int, segment_ms: int = DAY_MS) -> dict[str, Any]:
    # Only closed segments are deleted, so they must close for the stated time to hold.
    return {"cleanup.policy": "delete", "retention.ms": ms, "segment.ms": segment_ms}


def _compacted(segment_ms: int = DAY_MS) -> dict[str, Any]:
    # The lag bounds how long an erased record stays on the broker's disks.
    return {"cleanup.policy": "compact", "segment.ms": segment_ms, "max.compaction.lag.ms": DAY_MS}


_DURABLE = {"unclean.leader.election.enable": "false"}
_UNLIMITED = {"retention.bytes": -1}
_LARGE = {"max.message.bytes": MAX_WRITTEN_BYTES}
CONFIGS: dict[str, dict[str, Any]] = {
    "events": _kept(7 * DAY_MS),
    "requests": _kept(30 * DAY_MS) | _LARGE,
    "answers": _kept(30 * DAY_MS) | _UNLIMITED | _DURABLE,
    "labels": _compacted(),
    "predictions": _kept(7 * DAY_MS),
    "rejected": _kept(14 * DAY_MS),
    "claims": _kept(HOUR_MS, HOUR_MS) | {"message.timestamp.type": "LogAppendTime"},
    "ledger": {"cleanup.policy": "delete", "retention.ms": -1} | _UNLIMITED | _DURABLE | _LARGE,
    "examples": _compacted() | _DURABLE | _LARGE,
    # Every replica reads it from the start, so superseded models must go soon.
    "state": _compacted(HOUR_MS) | {"segment.bytes": 16 << 20, "min.cleanable.dirty.ratio": 0.2},
    "candidates": _kept(DAY_MS, HOUR_MS) | _LARGE,
    "control": _kept(30 * DAY_MS) | _UNLIMITED | _LARGE,
}


def needed_roles(settings: Settings) -> list[str]:
    """The roles of the topics that `run` uses with these settings."""
    return [r for r in Topics._fields if r != "predictions" or settings.publish_predictions]


def describe_topics(
    settings: Settings, admin: KafkaAdminClient, roles: Iterable[str] | None = None
) -> dict[str, Topic]:
    """Those of the topics that exist, by role."""
    topics = Topics.of(settings)
    names = {getattr(topics, role): role for role in roles or needed_roles(settings)}
    with explained(settings, "list the topics"):
        described = admin.describe_topics(list(names))
    found = {}
    for topic in described:
        name, partitions = topic["name"], topic["partitions"]
        if topic["error_code"] == errors.TopicAuthorizationFailedError.errno:
            raise AccessError(
                f"no access to the topic {name}: grant the access rights in docs/operations.md"
            )
        if partitions:
            replicas = min(len(partition["replica_nodes"]) for partition in partitions)
            identity = str(topic.get("topic_id") or NO_ID)
            identity = name if identity == NO_ID else identity
            found[names[name]] = Topic(name, identity, len(partitions), replicas)
    return found


def ensure_topics(
    settings: Settings, admin: KafkaAdminClient, roles: Iterable[str] | None = None
) -> dict[str, Topic]:
    """Create the missing topics, or raise with the commands that would. Return them by role."""
    roles = list(roles or needed_roles(settings))
    found = describe_topics(settings, admin, roles)
    missing = [role for role in roles if role not in found]
    events = Topics.of(settings).events
    if "events" in missing and events != f"{settings.name}.events":
        raise SettingsError(
            f"the topic {events!r} does not exist: create it, or correct kafka.events_topic"
        )
    if missing:
        _create(settings, admin, missing)
    deadline = time.monotonic() + settings.kafka.timeout
    while len(found) < len(roles):
        if time.monotonic() > deadline:
            raise BrokerError(f"the new topics of {settings.name!r} did not appear in time")
        time.sleep(0.1)
        found = describe_topics(settings, admin, roles)
    return found


def topic_configs(
    settings: Settings, admin: KafkaAdminClient, topics: dict[str, Topic]
) -> dict[str, dict[str, str]]:
    """Each topic's settings in force, by role. They are empty if we may not read them."""
    resources = [ConfigResource("TOPIC", topic.name) for topic in topics.values()]
    with explained(settings, "read the topics' settings"):
        described = admin.describe_configs(resources, config_filter="all")["topic"]
    return {
        role: {key: config["value"] for key, config in described[topic.name].items()}
        for role, topic in topics.items()
    }


def _create(settings: Settings, admin: KafkaAdminClient, roles: list[str]) -> None:
    with explained(settings, "create topics"):
        brokers = len(admin.describe_cluster()["brokers"])
        replicas = settings.kafka.replication_factor or min(3, brokers)
        topics = Topics.of(settings)
        specs = {getattr(topics, role): _spec(settings, role, replicas) for role in roles}
        if not settings.kafka.create_topics:
            raise _must_create(specs, "kafka.create_topics is off")
        results = admin.create_topics(specs, raise_errors=False)["topics"]
    fine = (errors.NoError, errors.TopicAlreadyExistsError)  # another replica may be starting too
    failed = [result for result in results if errors.for_code(result["error_code"]) not in fine]
    if failed:
        kind = errors.for_code(failed[0]["error_code"])
        reason = failed[0].get("error_message") or kind.__name__
        if issubclass(kind, errors.RetriableError):
            raise BrokerError(f"cannot create the topic {failed[0]['name']}: {reason}")
        raise _must_create({result["name"]: specs[result["name"]] for result in failed}, reason)


def _spec(settings: Settings, role: str, replicas: int) -> dict[str, Any]:
    configs = CONFIGS[role] | {"min.insync.replicas": 2 if replicas >= 3 else 1}
    return {
        "num_partitions": settings.kafka.partitions if role in ("events", "predictions") else 1,
        "replication_factor": replicas,
        "configs": {key: str(value) for key, value in configs.items()},
    }


def _must_create(specs: dict[str, dict[str, Any]], reason: str) -> SettingsError:
    commands = [
        f"kafka-topics.sh --bootstrap-server BROKER --create --topic {name} "
        f"--partitions {spec['num_partitions']} --replication-factor {spec['replication_factor']} "
        + " ".join(f"--config {key}={value}" for key, value in spec["configs"].items())
        for name, spec in specs.items()
    ]
    return SettingsError(
        f"cannot create the missing topics {', '.join(specs)} ({reason.rstrip('.')}). "
        f"Create them with: {'; '.join(commands)}"
    )
