"""`simulate` against a real broker, with the test in the daemon's place."""

import json
import sys

from streamal.service.clients import Writer, make_admin
from streamal.service.topics import ensure_topics
from streamal.settings.loading import make_settings
from streamal.views.events import EventReader
from tests.cli.commands import run
from tests.programs import background, wait_for
from tests.service.plain import read_json

CLASSES = ["keep", "return"]


class Service:
    def __init__(self, broker, name, **more):
        kafka = {"bootstrap_servers": broker}
        given = {"name": name, "classes": CLASSES, "budget": 1, "kafka": kafka}
        self.settings = make_settings(given | more)
        self.flags = ["--name", name, "--bootstrap-servers", broker]
        with make_admin(self.settings) as admin:
            self.topics = ensure_topics(self.settings, admin, ["events", "requests", "answers"])

    def read(self, role):
        return read_json(self.settings.kafka.bootstrap_servers[0], self.topics[role].name)

    def ask(self, event_ids, exclude=()):
        with Writer(self.settings) as writer:
            writer.send(self.topics["requests"].name, b"not a request")
            for event_id in event_ids:
                request = {
                    "request_id": f"for {event_id}",
                    "event_id": event_id,
                    "reason": "seed",
                    "round": 1,
                    "classes": CLASSES,
                    "exclude_labellers": exclude,
                    "expires_at": "2099-01-01T00:00:00Z",
                    "event": {},
                }
                writer.send(self.topics["requests"].name, json.dumps(request).encode())


def test_made_up_events_are_answered_by_noisy_named_labellers(broker, name, tmp_path):
    service = Service(broker, name)
    options = ["--events", 200, "--rate", 5000, "--noise", 0.2, "--linger", 300]
    command = [sys.executable, "-m", "streamal", "simulate", *service.flags, *options]
    with background(command, tmp_path / "log") as process:
        wait_for(lambda: len(service.read("events")) == 200, "the events")
        events = service.read("events")
        service.ask(["a real event", *(event["id"] for event in events)], ["sim-ann"])
        wait_for(lambda: len(service.read("answers")) >= 200, "the answers")
        process.terminate()
        assert process.wait() == 0
    answers = service.read("answers")
    assert {tuple(event) for event in events} == {("id", "views")}
    assert {a["request_id"] for a in answers} == {f"for {event['id']}" for event in events}
    assert len({a["labeller"] for a in answers} - {"sim-ann"}) == 5
    assert "sim-ann" not in {a["labeller"] for a in answers}
    assert 15 < sum(a["label"] != CLASSES[int(a["request_id"][-1])] for a in answers) < 85
    assert "Sent 200 events and 200 answers." in (tmp_path / "log").read_text()


def test_a_flat_file_is_sent_as_the_settings_expect_it(broker, name, tmp_path, capfd, monkeypatch):
    monkeypatch.setattr("signal.signal", lambda *_: None)
    views = {"a": ["summary"], "b": ["shop.country"]}
    service = Service(broker, name, views=views, id_field="key")
    service.ask(["1", "2", "another"])
    file, config = tmp_path / "rows.csv", tmp_path / "settings.toml"
    file.write_text("key,summary,shop.country,email,label\n1,Fits,NL,x,Keep\n2,Torn,DE,y,\n")
    config.write_text('id_field = "key"\n[views]\na = ["summary"]\nb = ["shop.country"]\n')
    words = ["simulate", "--config", config, *service.flags, "--noise", 0, "--linger", 4]
    assert "give a FILE" in run(capfd, *words).err
    assert run(capfd, *words, file).status == 0
    sent = sorted(service.read("events"), key=lambda event: event["key"])
    assert sent[0] == {"key": "1", "summary": "Fits", "shop.country": "NL"}
    event = EventReader(service.settings).from_object(sent[1], "")
    assert (event.id, event.views) == ("2", {"a": {"summary": "Torn"}, "b": {"shop.country": "DE"}})
    said = {answer["request_id"]: answer["label"] for answer in service.read("answers")}
    assert said == {"for 1": "keep", "for 2": None}


def test_labels_are_needed_only_to_answer(broker, name, tmp_path, capfd, monkeypatch):
    monkeypatch.setattr("signal.signal", lambda *_: None)
    (file := tmp_path / "rows.csv").write_text("x.a,y.a\n1,2\n")
    words = ["simulate", file, "--name", name, "--bootstrap-servers", broker]
    assert "--label-field" in run(capfd, *words).err
    done = run(capfd, *words, "--no-answers")
    assert done.out == "Sent 1 event and 0 answers.\n"
    assert "no label" not in done.err
