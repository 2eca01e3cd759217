"""Creating the topics, and refusing those that could lose a label."""

import pytest

from streamal.errors import SettingsError
from streamal.service.clients import make_admin
from streamal.service.topic_checks import check_topics
from streamal.service.topics import CONFIGS, Topic, Topics, ensure_topics, topic_configs
from tests.service.plain import admin


def with_kafka(settings, **changes):
    return settings.model_copy(update={"kafka": settings.kafka.model_copy(update=changes)})


def test_new_topics_get_the_stated_settings_and_pass_the_checks(settings, name):
    settings = with_kafka(settings, answers_topic=f"{name}-replies")
    with make_admin(settings) as client:
        topics = ensure_topics(settings, client)
        assert ensure_topics(settings, client) == topics
        configs = topic_configs(settings, client, topics)
    assert topics["answers"].name == f"{name}-replies"
    assert "predictions" not in topics
    for role in topics:
        assert {key: str(value) for key, value in CONFIGS[role].items()}.items() <= configs[
            role
        ].items()
    (warning,) = check_topics(topics, configs)
    assert "3 replicas" in warning


def test_when_it_may_not_create_topics_it_gives_the_commands(settings, name):
    settings = with_kafka(settings, create_topics=False)
    with make_admin(settings) as client, pytest.raises(SettingsError) as raised:
        ensure_topics(settings, client)
    assert (
        f"--create --topic {name}.ledger --partitions 1 --replication-factor 1 "
        "--config cleanup.policy=delete --config retention.ms=-1 --config retention.bytes=-1"
    ) in str(raised.value)


def test_more_replicas_than_brokers_is_explained(settings):
    settings = with_kafka(settings, replication_factor=5)
    with make_admin(settings) as client, pytest.raises(SettingsError, match=r"only \d broker"):
        ensure_topics(settings, client, ["ledger"])


def test_a_misspelt_events_topic_is_not_created(settings, name):
    settings = with_kafka(settings, events_topic=f"{name}-reviws")
    with make_admin(settings) as client, pytest.raises(SettingsError, match="does not exist"):
        ensure_topics(settings, client)


def test_one_topic_cannot_have_two_roles(settings, name):
    with pytest.raises(SettingsError, match="of labels and of ledger"):
        Topics.of(with_kafka(settings, labels_topic=f"{name}.ledger"))


@pytest.mark.parametrize(
    ("role", "partitions", "change", "remedy"),
    [
        ("ledger", 1, {"retention.ms": "604800000"}, "--add-config retention.ms=-1"),
        ("ledger", 1, {"retention.bytes": "0"}, "--add-config retention.bytes=-1"),
        ("ledger", 1, {"cleanup.policy": "compact"}, "--add-config cleanup.policy=delete"),
        ("ledger", 1, {"unclean.leader.election.enable": "true"}, "election.enable=false"),
        ("ledger", 2, {}, "exactly one partition"),
        (
            "examples",
            1,
            {"cleanup.policy": "compact,delete"},
            "--add-config cleanup.policy=compact",
        ),
    ],
)
def test_settings_that_could_lose_labels_are_refused(role, partitions, change, remedy):
    config = {"retention.ms": "1", "retention.bytes": "-1"}
    config |= {key: str(value) for key, value in CONFIGS[role].items()}
    assert check_topics({role: Topic("t", "id", 1, 3)}, {role: config}) == []
    with pytest.raises(SettingsError, match=remedy):
        check_topics({role: Topic("t", "id", partitions, 3)}, {role: config | change})


def test_a_ledger_with_the_brokers_default_retention_stops_the_start(broker, name, start):
    with admin(broker) as client:
        client.create_topics([f"{name}.ledger"], wait_for_metadata=True)
    assert f"--topic {name}.ledger --add-config retention.ms=-1" in start().failure()
