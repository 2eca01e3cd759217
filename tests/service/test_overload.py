"""More events than can be scored, and a refit that takes longer than the group's patience."""

import sys
import time

from streamal.service.clients import Writer
from tests.service.daemon import Replica, variables
from tests.service.plain import as_bytes, make_event, produce, truth

ENDLESS_REFIT = """
import sys
from streamal.cli import main
from streamal.learn.learner import Learner

def fit(self, force=False):
    while self._examples:
        pass

Learner.fit = fit
sys.exit(main())
"""


def teach(broker, name, number):
    event = make_event(number)
    produce(broker, f"{name}.answers", [{"event": event, "label": truth(event["id"])}])


def test_a_backlog_shows_as_lag_and_answers_are_still_learnt_from(broker, name, settings, start):
    replica = start(learner="forest.ARFClassifier").ready()  # a slow one
    teach(broker, name, 0)
    replica.reaches("model_version", 1)
    with Writer(settings) as writer:
        writer.send_all(f"{name}.events", 0, [(b"", as_bytes(make_event(1)))] * 1_000_000)
    replica.reaches("consumer_lag_records", 500_000)
    version = replica.metric("model_version")
    teach(broker, name, 2)
    replica.reaches("labelled_events", 2)
    replica.reaches("model_version", version + 1)
    assert replica.metric("consumer_lag_records") > 0
    assert replica.get("/readyz")[0] == 200


def test_a_refit_stalls_neither_the_scorer_nor_the_heartbeat(broker, name, tmp_path):
    environment = variables(broker, name, kafka_session_timeout=5)
    replica = Replica(tmp_path / "log", environment, program=[sys.executable, "-c", ENDLESS_REFIT])
    try:
        replica.ready()
        teach(broker, name, 0)
        time.sleep(7)
        produce(broker, f"{name}.events", map(make_event, range(100)))
        replica.reaches("events_total", 100)
        assert not replica.metric("labelled_events")  # so the refit did not end
        assert len(replica.lines("partitions_assigned")) == 1
        assert len(replica.lines("trainer_elected")) == 1
    finally:
        replica.kill()
