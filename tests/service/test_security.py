"""TLS, logins and access rights on a broker of its own, which is also taken away."""

import subprocess
import time

import pytest
from kafka.admin import (
    ACL,
    ACLOperation,
    ACLPermissionType,
    ACLResourcePatternType,
    ResourcePattern,
    ResourceType,
)
from kafka.net.transport import KafkaSSLTransport

from streamal.errors import SettingsError
from streamal.service.clients import AccessError, BrokerError, make_admin
from streamal.service.topics import ensure_topics
from streamal.settings.loading import make_settings
from tests.broker import Cluster
from tests.programs import debian, free_port
from tests.service.daemon import Replica, variables
from tests.service.plain import CLASSES, Labeller, admin, make_event, produce

PASSWORD = "correct-horse-battery"
PLAIN_LOGIN = "org.apache.kafka.common.security.plain.PlainLoginModule required"
SCRAM_LOGIN = "org.apache.kafka.common.security.scram.ScramLoginModule required"


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tls")
    request = (
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem"
        " -subj /CN=broker -addext subjectAltName=IP:127.0.0.1"
    )
    subprocess.run([debian("openssl"), *request.split()], cwd=folder, check=True)
    pair = (folder / "key.pem").read_text() + (folder / "cert.pem").read_text()
    (folder / "pair.pem").write_text(pair)
    return folder / "cert.pem"


@pytest.fixture(scope="module")
def node(certificate):
    """Its plain listener, which the tests themselves use, may do anything."""
    properties = {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": certificate.with_name("pair.pem"),
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512",
        "listener.name.sasl_ssl.plain.sasl.jaas.config": f'{PLAIN_LOGIN} user_app="{PASSWORD}";',
        "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": f"{SCRAM_LOGIN};",
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS",
        "broker.session.timeout.ms": 3000,
        "broker.heartbeat.interval.ms": 500,
    }
    user = ["--add-scram", f"SCRAM-SHA-512=[name=app,password={PASSWORD}]"]
    with Cluster(1, properties, secure=True, format_options=user) as cluster:
        yield cluster.nodes[0]


@pytest.fixture
def login(node, certificate):
    return {
        "bootstrap_servers": node.secure_address,
        "security_protocol": "SASL_SSL",
        "ssl_ca_file": str(certificate),
        "sasl_mechanism": "SCRAM-SHA-512",
        "sasl_username": "app",
        "sasl_password": PASSWORD,
        "connect_timeout": 60,
    }


def settings_with(kafka):
    return make_settings({"classes": CLASSES, "budget": 1, "kafka": kafka})


def grant_the_documented_rights(node, name, events_topic):
    prefix, literal = ACLResourcePatternType.PREFIXED, ACLResourcePatternType.LITERAL
    rights = [
        (ResourceType.TOPIC, f"{name}.", prefix, "READ WRITE DESCRIBE_CONFIGS CREATE"),
        (ResourceType.TOPIC, events_topic, literal, "READ"),
        (ResourceType.GROUP, f"{name}.", prefix, "READ"),
        (ResourceType.TRANSACTIONAL_ID, f"{name}.trainer", literal, "WRITE"),
    ]
    acls = [
        ACL(
            "User:app", "*", ACLOperation[word], ACLPermissionType.ALLOW, ResourcePattern(*resource)
        )
        for *resource, words in rights
        for word in words.split()
    ]
    with admin(node.address) as client:
        assert not client.create_acls(acls)["failed"]
        client.create_topics([events_topic], wait_for_metadata=True)


@pytest.mark.timeout(600)
def test_it_runs_over_tls_with_scram_and_the_least_rights_and_outlives_the_broker(
    node, login, name, tmp_path
):
    events = f"reviews-{name}"
    grant_the_documented_rights(node, name, events)
    (password_file := tmp_path / "password").write_text(f"{PASSWORD}\n")
    kafka = login | {"sasl_password": None, "sasl_password_file": str(password_file)}
    kafka |= {"events_topic": events, "timeout": 10}
    environment = variables(None, name, budget="10%", **{f"kafka_{k}": v for k, v in kafka.items()})
    replica = Replica(tmp_path / "log", environment, "--log-level", "debug")
    try:
        replica.ready()
        with Labeller(node.address, name):
            produce(node.address, events, map(make_event, range(100)))
            replica.reaches("label_answers_total", 10)
            replica.reaches("model_version", 1)

            node.kill()
            replica.until(lambda: "no broker" in replica.get("/readyz")[1], "readiness to fail")
            assert replica.get("/readyz")[0] == 503
            assert replica.get("/healthz")[0] == 200
            node.start()
            node.wait()
            produce(node.address, events, map(make_event, range(100, 200)))
            replica.reaches("label_answers_total", 20, outcome="accepted")
            replica.until(lambda: replica.get("/readyz")[0] == 200, "readiness")
        assert replica.metric("label_spend_total") == 20
        replica.stop()
    finally:
        replica.kill()
    assert PASSWORD not in replica.log_file.read_text()


def test_a_wrong_password_stops_the_start_with_a_clear_line(login, name, tmp_path):
    kafka = {f"kafka_{key}": value for key, value in login.items()}
    environment = variables(None, name, **kafka | {"kafka_sasl_password": "wrong-horse"})
    replica = Replica(tmp_path / "log", environment, "--log-level", "debug")
    assert "authentication failed for the user 'app'" in replica.failure()
    assert "wrong-horse" not in replica.log_file.read_text()


def test_plain_logs_in_too_and_missing_rights_are_named(login):
    settings = settings_with(login | {"sasl_mechanism": "plain"})
    with make_admin(settings) as client, pytest.raises(AccessError, match="topic streamal"):
        ensure_topics(settings, client)


@pytest.mark.parametrize(
    ("change", "kind", "words"),
    [
        ({"sasl_mechanism": "PLAIN", "sasl_password": "no"}, AccessError, "authentication failed"),
        ({"sasl_mechanism": "SCRAM-SHA-256"}, AccessError, "does not offer SCRAM-SHA-256"),
        ({"ssl_ca_file": None}, AccessError, "certificate is not trusted"),
        ({"ssl_ca_file": "absent.pem"}, SettingsError, "ssl_ca_file absent.pem: No such file"),
        ({"sasl_password": None, "sasl_password_file": "absent"}, SettingsError, "No such file"),
    ],
)
def test_each_failure_to_connect_names_its_cause(login, change, kind, words):
    with pytest.raises(kind, match=words):
        make_admin(settings_with(login | change))


def test_a_refusal_is_heard_even_if_the_broker_has_hung_up_by_then(login, monkeypatch):
    receive = KafkaSSLTransport._sock_recv
    monkeypatch.setattr(KafkaSSLTransport, "_sock_recv", lambda s: time.sleep(0.5) or receive(s))
    with pytest.raises(AccessError, match="authentication failed"):
        make_admin(settings_with(login | {"sasl_password": "no", "connect_timeout": 20}))


def test_the_brokers_name_must_match_its_certificate(login):
    address = login["bootstrap_servers"].replace("127.0.0.1", "localhost")
    with pytest.raises(AccessError, match="not valid for 'localhost'"):
        make_admin(settings_with(login | {"bootstrap_servers": address}))


def test_a_wrong_port_or_protocol_says_what_to_check(node):
    for address in (f"127.0.0.1:{free_port()}", node.secure_address):
        with pytest.raises(BrokerError, match=f"{address}.*speaks PLAINTEXT"):
            make_admin(settings_with({"bootstrap_servers": address, "connect_timeout": 0.5}))


@pytest.mark.parametrize(
    ("kafka", "words"),
    [
        ({"sasl_password": PASSWORD}, "security_protocol must be SASL_SSL"),
        ({"ssl_ca_file": "ca.pem"}, "security_protocol must be SSL"),
        ({"security_protocol": "SASL_SSL", "sasl_password": PASSWORD}, "needs sasl_mechanism"),
        ({"sasl_password": PASSWORD, "sasl_password_file": "file"}, "not both"),
        ({"bootstrap_servers": f"kafka://app:{PASSWORD}@broker:9092"}, "host:port"),
    ],
)
def test_security_settings_are_never_ignored_or_quoted(kafka, words):
    with pytest.raises(SettingsError, match=words) as raised:
        settings_with(kafka)
    assert PASSWORD not in str(raised.value)
