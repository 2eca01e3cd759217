import random
import re
import uuid

import pytest
from kafka.admin import ACL, ACLOperation, ACLPermissionType, ResourcePattern, ResourceType

from streamal.cli import main
from streamal.settings.loading import make_settings
from streamal.tools.check import forecast
from streamal.tools.fields import worries
from streamal.views.events import EventReader
from tests.broker import Cluster
from tests.programs import free_port, wait_for
from tests.service.plain import admin
from tests.service.registry import Registry, framed, record_of
from tests.tools.reviews import MAPPING, SECRET, fill_topic, refusal, review, run, write_config


def test_check_shows_the_views_and_changes_nothing(broker, name, tmp_path, capsys):
    odd = review(40) | {"summary": "\x1b[2J\x9b"}
    fill_topic(broker, f"{name}.events", [b"{cut", *map(review, range(40)), odd])
    config = write_config(tmp_path, broker, name, budget="500/day")
    out, _ = run(capsys, "check", "--config", config)
    assert "41 of the newest 42 can be used" in out
    assert re.search(r"1 would be rejected as not_json: .*partition 0, offset 0", out)
    assert re.search(r"customer.country +string +100% filled +2 distinct", out)
    assert "up to 500 requests a day, costing 250.00" in out
    a_day, seconds = re.search(r"([\d,]+) events a day, going by the last (\d+) s", out).groups()
    assert 42 * 86_400 / int(a_day.replace(",", "")) == pytest.approx(int(seconds), abs=0.51)
    assert "looks like" not in out
    assert not re.search(f"{SECRET}|\x1b|\x9b", out)
    with admin(broker) as client:
        assert [topic for topic in client.list_topics() if name in topic] == [f"{name}.events"]
    assert "--strict" in refusal(capsys, "check", "--config", config, "--strict")

    line = refusal(capsys, "check", "--config", write_config(tmp_path, broker, name, more=""))
    assert "map its fields with [views]" in line
    assert "their fields are review_id, summary, text" in line
    assert SECRET not in line


def test_check_before_any_topic_exists(broker, name, tmp_path, capsys):
    def check(**options):
        return ("check", "--config", write_config(tmp_path, broker, name, **options))

    out, _ = run(capsys, *check())
    assert "`run` will create" in out
    assert "20% of the events" in out
    assert "kafka-topics.sh" in refusal(capsys, *check(kafka="create_topics = false"))
    assert "cannot be created" in refusal(capsys, *check(kafka="replication_factor = 9"))
    assert "'revews' does not exist" in refusal(capsys, *check(kafka='events_topic = "revews"'))


def test_check_names_the_rights_that_are_lacking(name, tmp_path, capsys):
    guarded = {
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "allow.everyone.if.no.acl.found": "true",
    }
    rights = [
        (ResourceType.TOPIC, f"{name}.events", "User:ANONYMOUS", ACLOperation.DESCRIBE),
        (ResourceType.GROUP, f"{name}.trainer", "User:other", ACLOperation.ALL),
        (ResourceType.TRANSACTIONAL_ID, f"{name}.trainer", "User:other", ACLOperation.ALL),
    ]
    with Cluster(properties=guarded) as cluster:
        check = ("check", "--config", write_config(tmp_path, cluster.bootstrap_servers, name))
        fill_topic(cluster.bootstrap_servers, f"{name}.events", [review(1)])
        assert "Ready to run" in run(capsys, *check)[0]
        with admin(cluster.bootstrap_servers) as client:
            acls = [
                ACL(user, "*", operation, ACLPermissionType.ALLOW, ResourcePattern(kind, resource))
                for kind, resource, user, operation in rights
            ]
            assert not client.create_acls(acls)["failed"]
        wait_for(lambda: main(list(map(str, check))), "the rights to take effect")
        capsys.readouterr()
        assert (
            f"lacks Read on the topic {name}.events, "
            f"Read on the group {name}.trainer, Write on the transactional id {name}.trainer"
        ) in refusal(capsys, *check)


def test_check_reads_avro(broker, name, tmp_path, capsys):
    schema = record_of(review_id="string", summary="string", text="string", card="string")
    fill_topic(broker, f"{name}.events", [framed(1, schema, review(n)) for n in range(5)])

    def check(url):
        more = f'schema_registry_url = "{url}"\n{MAPPING}' if url else MAPPING
        return ("check", "--config", write_config(tmp_path, broker, name, more))

    with Registry() as registry:
        registry.add(1, schema)
        out, _ = run(capsys, *check(registry.url))
    assert "5 of the newest 5 can be used" in out
    assert "'stars' in view 'body' is in none" in out
    assert "set schema_registry_url" in refusal(capsys, *check(None))
    assert "cannot reach" in refusal(capsys, *check(f"http://127.0.0.1:{free_port()}"))


def warnings_for(key, value_of, **more):
    views = {"title": ["summary"], "body": ["text", key]}
    values = {"classes": "keep,return", "budget": 0, "id_field": "review_id", "views": views}
    settings = make_settings(values | more)
    reader, rng = EventReader(settings), random.Random(0)
    rows = [review(number) | {key: value_of(number, rng)} for number in range(200)]
    return list(worries([reader.from_object(row, "") for row in rows], settings))


@pytest.mark.parametrize(
    ("key", "value_of", "words"),
    [
        ("review_id", lambda n, rng: f"r{n}", "like an id"),
        ("ref", lambda n, rng: str(uuid.UUID(int=rng.getrandbits(128))), "like an id"),
        ("orderId", lambda n, rng: rng.getrandbits(40), "like an id"),
        ("row", lambda n, rng: 5000 + n, "like an id"),
        ("sent", lambda n, rng: f"2027-01-03T10:{n // 60:02}:{n % 60:02}Z", "like an id"),
        ("outcome", lambda n, rng: rng.choice(["Keep", "RETURN"]), "like the label"),
        ("true_label", lambda n, rng: n % 2, "like the label"),
        ("shop", lambda n, rng: "web", "the same value"),
        ("typo", lambda n, rng: None, "misspelt"),
        ("summary", lambda n, rng: f"a b {n % 9}", "both views"),
        ("review_id", lambda n, rng: f"r{n % 5}", "only 5 different ids"),
    ],
)
def test_a_suspect_field_is_named(key, value_of, words):
    (warning,) = warnings_for(key, value_of)
    assert words in warning


@pytest.mark.parametrize(
    ("key", "value_of", "classes"),
    [
        ("price", lambda n, rng: rng.random(), "keep,return"),
        ("shop_id", lambda n, rng: rng.randrange(9), "keep,return"),
        ("comment", lambda n, rng: f"unique text {n}", "keep,return"),
        ("note", lambda n, rng: f"商品は{n}回", "keep,return"),
        ("url", lambda n, rng: f"https://example.com/{n}", "keep,return"),
        ("is_gift", lambda n, rng: n % 2, "0,1"),
        ("y", lambda n, rng: rng.random(), "0,1"),
    ],
)
def test_an_ordinary_field_is_not(key, value_of, classes):
    assert warnings_for(key, value_of, classes=classes) == []


@pytest.mark.parametrize(
    ("budget", "expected"),
    [
        ("2%", "up to 200 requests a day, costing 20.00"),
        (["2%", "5/hour"], "up to 120 requests a day, costing 12.00"),
        ("2100", "2,000 requests left in all, which last 4.0 days, costing 200.00"),
        ("150", "up to 50 requests a day, costing 5.00"),
        ("100", "the budget allows no more requests"),
        ("1/second", "the budget is enough to label every event, so it saves nothing"),
    ],
)
def test_the_forecast(budget, expected):
    settings = make_settings({"classes": "a,b", "budget": budget, "cost_per_answer": 0.1})
    assert expected in [text for _, text in forecast(settings, 10_000, spent=100)]
