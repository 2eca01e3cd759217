"""Stand in for the daemon: publish requests, and read the answers that come back."""

import json
from datetime import UTC, datetime, timedelta

import msgspec
import pytest

from streamal.messages import Request
from streamal.service.clients import Writer, make_admin, make_consumer
from streamal.service.topics import ensure_topics
from streamal.settings.loading import make_settings
from tests.programs import wait_for


def request(number, *, seconds=3600, **fields):
    """Requests with higher numbers are younger."""
    usual = {
        "request_id": f"r{number}",
        "event_id": f"e{number}",
        "reason": "seed",
        "round": 1,
        "classes": ("keep", "return"),
        "exclude_labellers": (),
        "expires_at": datetime.now(UTC) + timedelta(seconds=seconds + number),
        "event": {"text": f"review number {number}."},
    }
    return Request(**usual | fields)


class Exchange:
    def __init__(self, broker, name):
        self.flags = ["--name", name, "--bootstrap-servers", broker]
        self.settings = make_settings(
            {"name": name, "classes": "a,b", "budget": 0, "kafka": {"bootstrap_servers": broker}}
        )
        with make_admin(self.settings) as admin:
            self.topics = ensure_topics(self.settings, admin, ["requests", "answers", "claims"])
        self._writer = Writer(self.settings)
        self._consumer = make_consumer(self.settings, fetch_max_wait_ms=50)
        self._consumer.assign(self.topics["answers"].partitions)
        self._answers = []

    def close(self):
        self._writer.close()
        self._consumer.close()

    def send(self, role, *messages):
        for message in messages:
            raw = message if isinstance(message, bytes) else msgspec.json.encode(message)
            self._writer.send(self.topics[role].name, raw)
        self._writer.confirm()

    def ask(self, *requests):
        self.send("requests", *requests)

    def answers(self, at_least=0):
        """Every answer so far, as (request or event, label, labeller)."""
        ((partition, end),) = self._consumer.end_offsets(self.topics["answers"].partitions).items()

        def arrived():
            for record in self._consumer.poll(50).get(partition, []):
                answer = json.loads(record.value)
                about = answer.get("request_id") or answer["event_id"]
                self._answers.append((about, answer["label"], answer.get("labeller")))
            return len(self._answers) >= max(end, at_least)

        wait_for(arrived, f"{at_least} answers")
        return self._answers


@pytest.fixture
def exchange(broker, name):
    exchange = Exchange(broker, name)
    yield exchange
    exchange.close()
