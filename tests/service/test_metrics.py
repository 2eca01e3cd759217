"""The metrics and the log's events are public, so the docs must list exactly those that exist."""

import dataclasses
import json
import logging
import re

import pytest

from streamal.audit.outputs import Interval, Report
from streamal.engine.trainer import Trainer
from streamal.errors import SettingsError
from streamal.service import log, probes
from streamal.service.metrics import Metrics
from streamal.settings.loading import make_settings
from streamal.settings.schema import MetricsSettings
from tests.programs import ROOT

SETTINGS = make_settings(
    {"classes": ["a", 'b"\n'], "budget": 10, "target_error": 0.1, "target_excess_error": 0.1}
)


def leading(**changes):
    metrics = Metrics(SETTINGS)
    metrics.lead(dataclasses.replace(Trainer(SETTINGS, 0).status(0), **changes))
    return metrics


def exported(metrics):
    return {
        (
            family.name.removeprefix("streamal_") + "_total" * (family.type == "counter"),
            family.type,
            "".join(family.samples[0].labels.keys() - {"le"}),
        )
        for family in metrics.collect()
    }


def documented(section):
    text = (ROOT / "docs/metrics.md").read_text().split(f"## {section}")[1].split("\n## ")[0]
    rows = set()
    for name, kind, label in re.findall(r"^\| `(\w+)` \| (\w+) \| `?(\w*)", text, re.MULTILINE):
        if kind == "estimate":
            ends = ("_ratio", "_lower_ratio", "_upper_ratio")
            rows |= {(name.replace("_ratio", end), "gauge", label) for end in ends}
        else:
            rows.add((name, kind, label))
    return rows


def test_the_docs_list_each_metric_under_the_replica_that_exports_it():
    interval = Interval(0.2, 0.1, 0.3)
    by_model, by_class = {"combined": interval}, dict.fromkeys(SETTINGS.classes, interval)
    report = Report(
        error=by_model,
        excess_error=by_model,
        weighted_error=interval,
        label_noise=interval,
        precision=by_class,
        recall=by_class,
    )
    metrics = leading(answers_per_label=1.5)
    metrics.lag = 0
    everywhere, trainers = documented("From every replica"), documented("From the trainer alone")
    assert exported(metrics) == everywhere | trainers  # no estimate yet
    metrics.lead(None)
    assert exported(metrics) == everywhere

    metrics = leading(answers_per_label=1.5, audit=report)
    metrics.lag = 0
    assert exported(metrics) == everywhere | trainers | documented("Estimates")
    value = metrics.registry.get_sample_value
    assert value("streamal_recall_upper_ratio", {"class": 'b"\n'}) == 0.3
    assert value("streamal_error_lower_ratio", {"model": "combined"}) == 0.1


def test_latencies_fall_in_their_buckets():
    metrics = leading()
    metrics.observe([0.5, 5, 10**7])
    value = metrics.registry.get_sample_value
    buckets = [value("streamal_label_latency_seconds_bucket", {"le": le}) for le in ("1.0", "5.0")]
    assert buckets == [1, 2]
    assert value("streamal_label_latency_seconds_count") == 3


def test_a_port_in_use_is_explained():
    registry = Metrics(SETTINGS).registry
    with probes.serve(MetricsSettings(port=0), registry) as url:
        taken = MetricsSettings(port=int(url.rpartition(":")[2]))
        with pytest.raises(SettingsError, match=r"metrics\.port"), probes.serve(taken, registry):
            pass


def test_only_a_loop_that_has_stopped_turning_fails_liveness(monkeypatch):
    health = probes.Health()
    health.turn("scorer")
    health.unready("broker", "gone")
    assert (health.stuck(), health.problems()) == ([], ["broker: gone"])
    monkeypatch.setattr(probes, "STUCK_SECONDS", -1)
    assert health.stuck() == ["scorer: stuck"]


def test_the_docs_list_every_event_that_the_service_logs():
    sources = "".join(path.read_text() for path in (ROOT / "streamal/service").glob("*.py"))
    logged = set(re.findall(r'log\.(?:info|warning|error)\(\s*"(\w+)"', sources))
    table = (ROOT / "docs/operations.md").read_text().split("## Logs")[1]
    assert len(logged) > 10
    assert logged <= set(re.findall(r"`(\w+)`", table))


def test_a_flood_of_log_lines_is_cut_and_counted(capsys, monkeypatch):
    monkeypatch.setattr(logging.root, "handlers", [])
    monkeypatch.setattr(logging.root, "level", logging.root.level)
    monkeypatch.setattr(log, "BURST_SECONDS", 3600)
    log.start_logging()
    for offset in range(100):
        log.warning("record_rejected", cause="not_json", offset=offset, detail="\x1b[2J\n")
    monkeypatch.setattr(log, "BURST_SECONDS", -1)
    log.warning("record_rejected", cause="not_json", offset=100)
    logging.captureWarnings(False)
    output = capsys.readouterr().err
    lines = [json.loads(line) for line in output.splitlines()]
    assert [line["offset"] for line in lines] == [*range(log.BURST_LINES), 100]
    assert lines[-1]["suppressed"] == 100 - log.BURST_LINES
    assert "\x1b" not in output
