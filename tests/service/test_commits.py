"""The broker's side of the commit order: fencing, and all or nothing."""

import pytest
from kafka.errors import OutOfOrderSequenceNumberError

from streamal.engine.ledger import Paused
from streamal.engine.outputs import Ready
from streamal.service.archive import Archive
from streamal.service.clients import BrokerError, explained, make_admin
from streamal.service.commits import Commits, fence
from streamal.service.topics import Topics, ensure_topics
from tests.service.plain import admin, read_json, read_records


@pytest.fixture
def elect(settings):
    """Makes a new trainer's producer, and a function that records a `Ready` with it."""
    writers = []

    def elect():
        with make_admin(settings) as client:
            ensure_topics(settings, client, ["ledger", "examples", "state"])
        writers.append(fence(settings))
        with Archive(settings, fenced=True) as archive:
            commits = Commits(Topics.of(settings), writers[-1], archive)

        def record(ready):
            with explained(settings):
                commits.record(ready, [], dict)

        return writers[-1], record

    yield elect
    for writer in writers:
        writer.close()


def committed(broker, name):
    return [entry["at"] for entry in read_json(broker, f"{name}.ledger", "read_committed")]


def test_a_fenced_trainer_cannot_write_and_does_not_fence_its_successor(broker, name, elect):
    _, zombie = elect()
    zombie(Ready([Paused(1, True)]))
    _, successor = elect()
    with pytest.raises(BrokerError, match="another trainer has taken over"):
        zombie(Ready([Paused(2, True)]))
    successor(Ready([Paused(3, True)]))
    elect()  # which waits for the last markers
    assert committed(broker, name) == [1, 3]


def test_one_refused_record_commits_nothing(broker, name, elect):
    with admin(broker) as client:
        configs = {"max.message.bytes": "200", "cleanup.policy": "compact"}
        client.create_topics({f"{name}.examples": {"configs": configs}}, wait_for_metadata=True)
    _, record = elect()
    with pytest.raises(BrokerError):
        record(Ready([Paused(1, True)], {"e": bytes(range(256))}))
    elect()
    assert committed(broker, name) == []
    assert read_records(broker, f"{name}.examples", "read_committed") == []


def test_the_library_is_kept_from_bumping_its_epoch(elect):
    """A bump drops the open transaction in silence, and may fence a successor."""
    writer, _ = elect()
    manager = writer.producer._transaction_manager
    assert manager.classify_batch_error(OutOfOrderSequenceNumberError, None) == (
        manager.ERROR_CLASS_FATAL
    )
