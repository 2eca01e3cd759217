"""The chart and the compose file are valid, and the settings in them start a real daemon."""

import json
import subprocess
import sys
import tomllib
from importlib.metadata import version
from pathlib import Path

import pytest
import yaml

from tests.deploy.files import ALERTS, CHART, DASHBOARD, DEPLOY, helm, output_of, promtool
from tests.programs import background, conda
from tests.service.daemon import Replica
from tests.tools.reviews import fill_topic, review

EXAMPLE = ["--values", DEPLOY / "helm" / "example-values.yaml"]
EVERYTHING = [
    "--set=serviceMonitor.enabled=true,prometheusRule.enabled=true,dashboard.enabled=true",
    "--set=prometheusRule.runbookUrl=https://wiki.example.com/streamal",
    "--set=secretEnv.STREAMAL_KAFKA_SASL_PASSWORD.name=kafka-user",
    "--set=secretEnv.STREAMAL_KAFKA_SASL_PASSWORD.key=password",
    "--set=secretFiles={kafka-ca},nodeSelector.pool=ml,env.TZ=UTC,podLabels.team=ml",
]


def render(*options):
    text = output_of(helm(), "template", "reviews", CHART, "--namespace=shop", *EXAMPLE, *options)
    objects = filter(None, yaml.safe_load_all(text))
    return {
        (one["kind"], one["metadata"]["name"].removeprefix("streamal-")): one for one in objects
    }


def pod_of(objects):
    return objects["Deployment", "reviews"]["spec"]["template"]


def here(broker, name):
    """Only what must differ on this machine."""
    return {
        "STREAMAL_NAME": name,
        "STREAMAL_KAFKA_BOOTSTRAP_SERVERS": broker,
        "STREAMAL_METRICS_PORT": "0",
    }


@pytest.mark.parametrize("options", [[], EVERYTHING], ids=["plain", "everything"])
def test_the_chart_lints_and_its_pod_is_restricted(options):
    output_of(helm(), "lint", "--strict", CHART, *EXAMPLE, *options)
    pod = pod_of(render(*options))["spec"]
    (container,) = pod["containers"]
    assert container["image"] == f"streamal:{version('streamal')}"
    assert pod["securityContext"]["runAsNonRoot"]
    assert pod["securityContext"]["seccompProfile"] == {"type": "RuntimeDefault"}
    assert not pod["enableServiceLinks"]
    assert not pod["automountServiceAccountToken"]
    assert container["securityContext"] == {
        "allowPrivilegeEscalation": False,
        "readOnlyRootFilesystem": True,
        "capabilities": {"drop": ["ALL"]},
    }
    assert [m["name"] for m in container["volumeMounts"]] == [v["name"] for v in pod["volumes"]]


def test_the_optional_parts_fit_together(tmp_path):
    objects = render(*EVERYTHING)
    service, pod = objects["Service", "reviews"], pod_of(objects)
    selector = objects["ServiceMonitor", "reviews"]["spec"]["selector"]["matchLabels"]
    assert selector.items() <= service["metadata"]["labels"].items()
    assert service["spec"]["selector"].items() <= pod["metadata"]["labels"].items()
    secret = {"secretKeyRef": {"name": "kafka-user", "key": "password"}}
    variable = {"name": "STREAMAL_KAFKA_SASL_PASSWORD", "valueFrom": secret}
    assert variable in pod["spec"]["containers"][0]["env"]
    dashboard = objects["ConfigMap", "reviews-dashboard"]["data"]["streamal.json"]
    assert json.loads(dashboard) == json.loads(DASHBOARD.read_text())

    rules = objects["PrometheusRule", "reviews"]["spec"]
    (tmp_path / "rules.yml").write_text(json.dumps(rules))
    promtool("check", "rules", tmp_path / "rules.yml")
    for rule in rules["groups"][0]["rules"]:
        scope = f'namespace="shop", job="{service["metadata"]["name"]}"'
        assert rule["expr"].count(scope) == rule["expr"].count("streamal_") > 0
        assert rule["annotations"]["runbook_url"].startswith("https://wiki.example.com/streamal#")


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ("settings.budget=null", "set settings.budget"),
        ("settings.kafka.sasl_password=hunter2", "through secretEnv"),
        ("settings.schema_registry_url=https://key:hunter2@registry", "through secretEnv"),
        ("replicaCount=3", "replicaCount"),
    ],
)
def test_the_chart_refuses_wrong_values(setting, words):
    command = [helm(), "template", "reviews", CHART, *EXAMPLE, "--set", setting]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode != 0
    assert words in done.stderr
    assert "hunter2" not in done.stdout + done.stderr


def test_the_charts_settings_start_a_daemon(broker, name, tmp_path):
    objects = render(f"--set=settings.kafka.events_topic={name}")
    (container,) = pod_of(objects)["spec"]["containers"]
    (variable,) = container["env"]
    assert variable["value"] == f"{container['volumeMounts'][0]['mountPath']}/streamal.toml"
    assert container["args"] == ["run"]
    config = tmp_path / "streamal.toml"
    config.write_text(objects["ConfigMap", "reviews"]["data"]["streamal.toml"])
    fill_topic(broker, name, map(review, range(100)))
    replica = Replica(tmp_path / "log", here(broker, name) | {variable["name"]: str(config)})
    try:
        replica.ready().reaches("label_requests_total", 1)
        assert replica.metric("budget_total_requests") == 1_000_000
        for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
            assert replica.get(container[probe]["httpGet"]["path"])[0] == 200
    finally:
        replica.kill()


def test_the_compose_file_is_valid_and_its_commands_work(broker, name, tmp_path):
    command = [conda("docker-compose"), "--file", DEPLOY / "compose.yaml", "config"]
    services = yaml.safe_load(output_of(*command))["services"]
    assert services.keys() == {"kafka", "streamal", "simulator", "prometheus", "grafana"}
    ports = [port for service in services.values() for port in service.get("ports", ())]
    assert {port["host_ip"] for port in ports} == {"127.0.0.1"}
    mounts = [m for service in services.values() for m in service["volumes"] if m["type"] == "bind"]
    files = {mount["target"]: Path(mount["source"]) for mount in mounts}
    assert all(file.is_file() for file in files.values())
    assert {ALERTS, DASHBOARD} <= set(files.values())

    config = files[services["streamal"]["environment"]["STREAMAL_CONFIG"]]
    address = tomllib.loads(config.read_text())["kafka"]["bootstrap_servers"]
    assert f"//{address}" in services["kafka"]["environment"]["KAFKA_ADVERTISED_LISTENERS"]
    assert services["streamal"]["command"] == ["run"]
    env = here(broker, name) | {"STREAMAL_CONFIG": str(config)}
    replica = Replica(tmp_path / "log", env)
    try:
        replica.ready()
        simulator = [sys.executable, "-m", "streamal", *services["simulator"]["command"]]
        with background(simulator, tmp_path / "simulator.log", env):
            replica.reaches("label_answers_total", 3, outcome="accepted")
    finally:
        replica.kill()
