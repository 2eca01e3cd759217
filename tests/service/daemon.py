"""Run `streamal` as a process, and look at it from outside."""

import json
import os
import signal
import subprocess
import sys
import urllib.error
import urllib.request
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from tests.programs import ROOT, wait_for
from tests.service.plain import CLASSES

STREAMAL = [sys.executable, "-m", "streamal"]
_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def variables(broker, name, **settings):
    """Settings as variables; `kafka_timeout` stands for `timeout` under `[kafka]`."""
    merged = {
        "name": name,
        "classes": CLASSES,
        "budget": "20%",
        "kafka_bootstrap_servers": broker,
        "kafka_partitions": 2,
        "kafka_connect_timeout": 60,
        "metrics_port": 0,
    } | settings
    return {
        f"STREAMAL_{key.upper()}": value if isinstance(value, str) else json.dumps(value)
        for key, value in merged.items()
        if value is not None
    }


class Replica:
    """One `streamal run`, which starts at once."""

    def __init__(self, log_file, environment, *options, program=STREAMAL):
        self.log_file = Path(log_file)
        with self.log_file.open("wb") as log:
            self.process = subprocess.Popen(
                [*program, "run", *options],
                env=os.environ | environment,
                cwd=ROOT,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    def lines(self, event=None):
        """Its log so far."""
        whole = self.log_file.read_text().split("\n")[:-1]
        lines = [json.loads(line) for line in whole if line.startswith("{")]
        return [line for line in lines if event in (None, line["event"])]

    def until(self, check, what):
        """Wait for a true value, and fail at once if the process has ended."""

        def alive_and_true():
            assert self.process.poll() is None, self.log_file.read_text()[-3000:]
            return check()

        return wait_for(alive_and_true, what)

    def ready(self):
        self.until(lambda: self.lines("ready"), "the replica to be ready")
        return self

    def get(self, path):
        """The status and the body."""
        url = self.until(lambda: self.lines("starting"), "the first line")[0]["metrics"]
        try:
            with _DIRECT.open(url + path, timeout=60) as response:
                return response.status, response.read().decode()
        except urllib.error.HTTPError as error:
            with error:
                return error.code, error.read().decode()

    def metric(self, name, **labels):
        """The sum of the samples with these labels, or None if there is none."""
        families = text_string_to_metric_families(self.get("/metrics")[1])
        values = [
            sample.value
            for family in families
            for sample in family.samples
            if sample.name == f"streamal_{name}" and labels.items() <= sample.labels.items()
        ]
        return sum(values) if values else None

    def reaches(self, name, value, **labels):
        """Wait until a metric is at least `value`."""
        self.until(lambda: (self.metric(name, **labels) or 0) >= value, f"{name} {labels} {value}")

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        assert self.process.wait(120) == 0, self.log_file.read_text()[-3000:]

    def kill(self):
        self.process.kill()
        self.process.wait()

    def failure(self):
        """The one line with which it refused to run."""
        assert self.process.wait(120) == 1, self.log_file.read_text()[-3000:]
        (line,) = [line for line in self.log_file.read_text().splitlines() if line[0] != "{"]
        return line
