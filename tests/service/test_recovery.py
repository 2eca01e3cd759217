"""What a service does about lost state, lost records, other services and being told to forget."""

import json
import signal
import zlib

from kafka import TopicPartition

from streamal.engine.inputs import ForgetEvent, ImportLabel, Pause
from streamal.records import Event
from streamal.service.archive import Archive
from streamal.service.clients import Writer, make_admin
from streamal.service.commands import send_commands
from streamal.service.topics import ensure_topics
from tests.programs import wait_for
from tests.service.plain import (
    admin,
    compacted,
    make_event,
    produce,
    read_json,
    read_records,
    truth,
)

QUICK = {"kafka_session_timeout": 6}


def send_events(broker, name, numbers):
    produce(broker, f"{name}.events", map(make_event, numbers))


def open_requests(broker, name, replica, count):
    """Wait for exactly this many requests."""
    topic = f"{name}.requests"
    replica.until(lambda: len(read_json(broker, topic)) >= count, f"{count} requests")
    requests = read_json(broker, topic)
    assert len(requests) == count
    return requests


def answer(broker, name, requests, labeller="ann"):
    answers = [
        {"request_id": r["request_id"], "label": truth(r["event_id"]), "labeller": labeller}
        for r in requests
    ]
    return produce(broker, f"{name}.answers", answers)


def delete_topic(broker, topic):
    with admin(broker) as client:
        client.delete_topics([topic])
        wait_for(lambda: topic not in client.list_topics(), "the topic to go")


def test_lost_state_and_expired_offsets_lose_no_answer_and_buy_nothing_twice(
    broker, name, start, command
):
    replica = start(budget="10%").ready()
    send_events(broker, name, range(100))
    requests = open_requests(broker, name, replica, 10)
    answer(broker, name, requests[:6])
    replica.reaches("model_version", 1)

    delete_topic(broker, f"{name}.state")
    replica.until(lambda: len(replica.lines("trainer_ready")) > 1, "the trainer to start again")
    replica.until(lambda: "model" in compacted(broker, f"{name}.state"), "a new model")
    replica.stop()

    answer(broker, name, requests[6:])
    delete_topic(broker, f"{name}.state")
    with admin(broker) as client:
        client.delete_groups([f"{name}.scorers", f"{name}.trainer"])
    replica = start(budget="10%").ready()
    replica.reaches("events_total", 100)  # they are all read again
    replica.reaches("model_version", 1)
    assert replica.metric("label_answers_total", outcome="accepted") == 10
    assert replica.metric("label_answers_total") == 10
    send_events(broker, name, range(100, 120))
    open_requests(broker, name, replica, 12)
    replica.stop()
    status = json.loads(command("status", "--json"))
    assert (status["events"], status["requests"], status["labels"]) == (120, 12, 10)


def test_commands_sent_while_no_trainer_runs_come_before_any_spending(broker, name, start, command):
    replica = start(budget="5").ready()
    send_events(broker, name, range(400))
    requests = open_requests(broker, name, replica, 5)
    replica.stop()

    answer(broker, name, requests[:2], "ann")
    answer(broker, name, requests[2:], "mallory")
    assert "Queued" in command("forget", "--labeller", "mallory", "--wait", "0")
    assert "Queued" in command("pause", "--wait", "0")
    replica = start(budget="50").ready()  # with room to spend, and a sample to spend it on
    replica.reaches("model_version", 1)
    assert replica.metric("paused") == 1
    assert replica.metric("labelled_events") == 2
    assert replica.metric("label_requests_total") == 5
    assert "Resumed" in command("resume", "--wait", "100")
    replica.reaches("label_requests_total", 6)


def test_a_queued_pause_holds_behind_a_forget_and_a_long_import(broker, name, settings, start):
    replica = start(budget="5").ready()
    send_events(broker, name, range(400))
    open_requests(broker, name, replica, 5)
    replica.stop()

    imports = 6000 * [ImportLabel(Event(**make_event(1000)), "keep")]
    send_commands(settings, [ForgetEvent("e1001"), *imports, Pause()])
    replica = start(budget="50").ready()
    replica.reaches("paused", 1)
    assert replica.metric("label_requests_total") == 5


def test_forget_erases_an_event_everywhere_and_keeps_its_spend(
    broker, name, settings, start, command
):
    def event(number):
        words = f"marker{number}x marker{number}y common words"
        return {"id": f"e{number}", "views": {"title": words, "body": words}}

    def stored():
        with Archive(settings) as archive:
            state = archive.state()
            model, book = state.get("model") or {}, state.get("checkpoint")["book"]
            return b"".join([*archive.examples().values(), zlib.decompress(book), *model.values()])

    replica = start(budget="100%").ready()
    produce(broker, f"{name}.events", map(event, range(6)))
    requests = open_requests(broker, name, replica, 6)
    answer(broker, name, requests)
    replica.until(lambda: len(compacted(broker, f"{name}.labels")) == 6, "the settled labels")
    assert "check the id" in command("forget", "--event", "e99", "--wait", "100")
    assert b"marker3x" in stored()

    assert "Erased 'e3'" in command("forget", "--event", "e3", "--wait", "100")
    assert b"marker3" not in stored()
    assert b"marker4x" in stored()
    assert compacted(broker, f"{name}.labels").keys() == {"e0", "e1", "e2", "e4", "e5"}

    command("pause", "--wait", "100")
    forget_ann = ("forget", "--labeller", "ann", "--wait", "100", "--since")
    assert "Withdrew 0 " in command(*forget_ann, "2999-01-01")
    assert "Withdrew" in command(*forget_ann, "1h")
    replica.until(lambda: replica.metric("model_version") == 0, "the model to be withdrawn")
    assert compacted(broker, f"{name}.labels") == {}
    assert replica.metric("label_spend_total") == 6


def test_lost_records_stop_the_start_until_they_are_acknowledged(broker, name, start):
    replica = start(budget="10%").ready()
    send_events(broker, name, range(40))
    requests = open_requests(broker, name, replica, 4)
    replica.stop()

    offsets = answer(broker, name, requests)
    with admin(broker) as client:
        client.delete_records({TopicPartition(f"{name}.answers", 0): offsets[1]})
    failure = start(budget="10%").failure()
    assert f"offset 0 of {name}.answers" in failure
    assert "--accept-gap" in failure
    replica = start("--accept-gap", budget="10%").ready()
    replica.reaches("label_answers_total", 3)
    replica.stop()

    delete_topic(broker, f"{name}.answers")
    assert "deleted and created again" in start(budget="10%").failure()
    delete_topic(broker, f"{name}.ledger")
    assert "4 requests were paid for" in start(budget="10%").failure()


def test_a_copy_of_the_ledger_and_examples_restores_the_service(broker, name, settings, start):
    replica = start(budget="10%").ready()
    send_events(broker, name, range(60))
    requests = open_requests(broker, name, replica, 6)
    answer(broker, name, requests[:4])
    replica.reaches("labelled_events", 4)
    replica.stop()

    roles = ("ledger", "examples")
    backup = [r for role in roles for r in read_records(broker, f"{name}.{role}", "read_committed")]
    for role in (*roles, "answers", "events", "candidates"):  # the checkpoint no longer fits
        delete_topic(broker, f"{name}.{role}")
    with make_admin(settings) as client:
        ensure_topics(settings, client, roles)
    with Writer(settings) as writer:
        for record in backup:
            writer.send(record.topic, record.value, record.key)

    replica = start("--accept-gap", budget="10%").ready()
    answer(broker, name, requests)
    replica.reaches("labelled_events", 6)
    assert replica.metric("label_answers_total", outcome="accepted") == 6
    assert replica.metric("label_spend_total") == 6


def test_replicas_share_the_events_and_the_second_takes_over(broker, name, start):
    first = start(budget="10%", **QUICK).ready()
    second = start(budget="10%", **QUICK).ready()
    send_events(broker, name, range(100))
    requests = open_requests(broker, name, first, 10)
    counts = [first.until(lambda r=r: r.metric("events_total"), "events") for r in (first, second)]
    assert max(counts) < 100
    assert len(first.lines("trainer_elected")) == 1  # a newcomer does not unseat it
    assert [r.metric("trainer") for r in (first, second)] == [1, 0]
    assert second.metric("label_spend_total") is None

    answer(broker, name, requests[:5])
    second.reaches("model_version", 1)
    first.kill()
    answer(broker, name, requests[5:])
    send_events(broker, name, range(100, 150))
    second.reaches("label_requests_total", 15)
    second.reaches("label_answers_total", 10, outcome="accepted")
    assert second.metric("label_spend_total") == 15


def test_settings_that_do_not_fit_stop_a_replica_before_it_joins(broker, name, start):
    replica = start(budget="100%").ready()
    send_events(broker, name, range(4))
    answer(broker, name, open_requests(broker, name, replica, 4))
    replica.reaches("labelled_events", 4)
    rebalances = len(replica.lines("partitions_assigned"))

    with admin(broker) as client:
        client.create_topics([f"{name}-orders"], wait_for_metadata=True)
    namesake = start(kafka_events_topic=f"{name}-orders")
    renamed = start(classes=["keep", "refund"])
    assert "give each service its own name" in namesake.failure()
    assert "changed_classes" in renamed.failure()
    assert len(replica.lines("partitions_assigned")) == rebalances
    replica.stop()

    replica = start(classes=["keep", "refund"], changed_classes={"return": "refund"}).ready()
    replica.reaches("labelled_events", 4)
    replica.reaches("model_version", 1)


def test_a_former_trainer_drops_a_model_that_its_successor_has_withdrawn(
    broker, name, start, command
):
    first = start(**QUICK).ready()
    first.reaches("trainer", 1)
    second = start(**QUICK).ready()
    answers = [
        {"event": make_event(n), "label": truth(f"e{n}"), "labeller": "ann"} for n in range(10)
    ]
    produce(broker, f"{name}.answers", answers)
    first.reaches("model_version", 1)
    second.reaches("model_version", 1)

    first.process.send_signal(signal.SIGSTOP)
    second.reaches("trainer", 1)
    command("forget", "--labeller", "ann")
    second.until(lambda: second.metric("model_version") == 0, "the withdrawal")
    first.process.send_signal(signal.SIGCONT)
    first.until(lambda: first.metric("model_version") == 0, "the former trainer to follow")
