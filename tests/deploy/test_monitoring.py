import json
import math
import re
import runpy
import time
from contextlib import ExitStack, suppress

import httpx2

from tests.deploy.files import ALERTS, DASHBOARD, DEPLOY, alert_rules, promtool
from tests.programs import ROOT, background, debian, free_port, wait_for
from tests.service.daemon import Replica, variables
from tests.service.plain import Feeder, Labeller

UNIT_TESTS = DEPLOY / "prometheus" / "alerts_test.yml"
VARIABLES = {"$namespace": ".*", "$job": "reviews", "$__rate_interval": "1m"}


def test_each_alert_fires_in_a_unit_test_and_has_a_runbook_entry():
    promtool("check", "rules", ALERTS)
    promtool("test", "rules", UNIT_TESTS)
    promtool("check", "config", "--syntax-only", DEPLOY / "prometheus" / "prometheus.yml")
    names = [rule["alert"] for rule in alert_rules()]
    assert set(re.findall(r"Streamal[A-Z]\w+", UNIT_TESTS.read_text())) == set(names)
    assert re.findall(r"^## (Streamal\w+)", (ROOT / "docs/runbook.md").read_text(), re.M) == names
    for rule in alert_rules():
        assert rule["annotations"]["runbook_url"] == f"docs/runbook.md#{rule['alert'].lower()}"
        assert rule["annotations"].keys() == {"summary", "description", "runbook_url"}
        assert rule["labels"]["severity"] in ("info", "warning", "critical")


def test_the_dashboard_is_what_its_script_builds():
    build = runpy.run_path(str(DEPLOY / "grafana" / "build.py"))["build"]
    assert DASHBOARD.read_text() == build(), "run `make dashboard`"


def dashboard_queries():
    for panel in json.loads(DASHBOARD.read_text())["panels"]:
        for target in panel.get("targets", ()):
            yield re.sub(r"\$\w+", lambda found: VARIABLES[found[0]], target["expr"])


def start_prometheus(stack, folder, replicas):
    urls = [replica.lines("starting")[0]["metrics"] for replica in replicas]
    targets = [{"targets": [url.removeprefix("http://") for url in urls]}]
    config = {
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": [str(ALERTS)],
        "scrape_configs": [{"job_name": "reviews", "static_configs": targets}],
    }
    (folder / "prometheus.yml").write_text(json.dumps(config))
    address = f"127.0.0.1:{free_port()}"
    command = [debian("prometheus"), "--config.file=prometheus.yml", "--storage.tsdb.path=data"]
    command.append(f"--web.listen-address={address}")
    stack.enter_context(background(command, folder / "prometheus.log", cwd=folder))
    api = stack.enter_context(httpx2.Client(base_url=f"http://{address}", timeout=60))

    def is_ready():
        with suppress(httpx2.TransportError):
            return api.get("/-/ready").is_success

    wait_for(is_ready, "Prometheus")
    return api


def test_prometheus_scrapes_two_replicas_and_every_query_has_data(broker, name, tmp_path):
    def values(query):
        found = api.get("/api/v1/query", params={"query": query}).raise_for_status().json()
        return [float(sample["value"][1]) for sample in found["data"]["result"]]

    def without_data():
        return [q for q in dashboard_queries() if not any(map(math.isfinite, values(q)))]

    targets = {"target_error": 0.01, "target_excess_error": 0.01}
    env = variables(broker, name, budget=["30%", 100_000], audit_share=0.5, **targets)
    with ExitStack() as stack:
        replicas = [Replica(tmp_path / f"{number}.log", env) for number in range(2)]
        for replica in replicas:
            stack.callback(replica.kill)
        for replica in replicas:
            replica.ready()
        api = start_prometheus(stack, tmp_path, replicas)
        labeller = Labeller(broker, name, noise=0.1)
        labeller.CROWD = [f"person-{number}" for number in range(1000)]
        stack.enter_context(labeller)
        stack.enter_context(Feeder(broker, f"{name}.events", 80))

        deadline = time.monotonic() + 240
        while missing := without_data():
            assert labeller.is_alive()
            assert time.monotonic() < deadline, missing
            time.sleep(2)
        wait_for(lambda: values("count(streamal_events_total > 0)") == [2], "both to score")
        assert values("sum(streamal_trainer)") == values("count(streamal_label_spend_total)") == [1]
        for metric in set(re.findall(r"streamal_\w+", ALERTS.read_text())):
            wait_for(lambda metric=metric: values(metric), metric, 30)
        (group,) = api.get("/api/v1/rules").json()["data"]["groups"]
        assert [rule.get("lastError") for rule in group["rules"]] == [None] * len(alert_rules())
        for replica in replicas:
            promtool("check", "metrics", input=replica.get("/metrics")[1])

        series = values('count({__name__=~"streamal_.*"})')
        (answers,) = values("sum(streamal_label_answers_total)")
        more = f"sum(streamal_label_answers_total) > {answers + 60}"
        wait_for(lambda: values(more), "more events, and answers from new people")
        assert values('count({__name__=~"streamal_.*"})') == series
