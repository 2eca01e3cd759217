"""Ask the broker what we may do, without doing any of it."""

from collections.abc import Iterator

from kafka import KafkaAdminClient, errors

from streamal.errors import SettingsError
from streamal.service.clients import AccessError, explained
from streamal.service.topics import Topic, Topics, ensure_topics
from streamal.settings import Settings

_READS = {"events", "answers", "ledger", "examples", "state", "candidates", "control"}
_WRITES = {
    "requests",
    "labels",
    "predictions",
    "rejected",
    "ledger",
    "examples",
    "state",
    "candidates",
}


def check_access(settings: Settings, admin: KafkaAdminClient, topics: dict[str, Topic]) -> None:
    """Raise with every right that `run` would lack."""
    with explained(settings, "ask for the access rights"):
        lacking = [*_topic_rights(admin, topics), *_service_rights(admin, settings.name)]
    if lacking:
        raise AccessError(
            f"this user lacks {', '.join(lacking)}: grant the access rights in docs/operations.md"
        )


def check_creation(settings: Settings, admin: KafkaAdminClient, roles: list[str]) -> None:
    """Raise if `run` could not create these missing topics."""
    names = Topics.of(settings)
    not_ours = "events" in roles and names.events != f"{settings.name}.events"
    if not_ours or not settings.kafka.create_topics:
        ensure_topics(settings, admin, roles)  # in these cases it only raises, with the remedy
        return
    spec = {"num_partitions": 1, "replication_factor": settings.kafka.replication_factor or -1}
    with explained(settings, "try out the creation of topics"):
        wanted = {getattr(names, role): spec for role in roles}
        results = admin.create_topics(wanted, validate_only=True, raise_errors=False)["topics"]
    for result in results:
        kind = errors.for_code(result["error_code"])
        if kind not in (errors.NoError, errors.TopicAlreadyExistsError):
            raise SettingsError(
                f"the topic {result['name']} is missing and cannot be created "
                f"({result.get('error_message') or kind.__name__}); with kafka.create_topics = "
                "false, check prints the commands that create the topics"
            )


def _topic_rights(admin: KafkaAdminClient, topics: dict[str, Topic]) -> Iterator[str]:
    roles = {topic.name: role for role, topic in topics.items()}
    for topic in admin.describe_topics(list(roles)) if roles else ():
        if allowed := topic.get("authorized_operations"):  # old brokers do not say
            for right, needs in (("Read", _READS), ("Write", _WRITES)):
                if roles[topic["name"]] in needs and right.upper() not in allowed:
                    yield f"{right} on the topic {topic['name']}"


def _service_rights(admin: KafkaAdminClient, name: str) -> Iterator[str]:
    for group in (f"{name}.scorers", f"{name}.trainer"):
        try:
            allowed = admin.describe_groups([group])[group].get("authorized_operations")
        except errors.GroupAuthorizationFailedError:
            allowed = ["nothing"]
        except errors.CoordinatorNotAvailableError:  # a new cluster, which has had no group yet
            allowed = None
        if allowed and "READ" not in allowed:
            yield f"Read on the group {group}"
    # Only describing is safe: to initialise the id would fence the running trainer.
    try:
        admin.describe_transactions([f"{name}.trainer"])
    except errors.TransactionalIdAuthorizationFailedError:
        yield f"Write on the transactional id {name}.trainer"
    except (
        errors.TransactionalIdNotFoundError,
        errors.CoordinatorNotAvailableError,
        errors.CoordinatorLoadInProgressError,
        errors.IncompatibleBrokerVersion,
    ):
        return
