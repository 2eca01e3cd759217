import pytest

from streamal.engine import desk
from streamal.engine.answers import read_answer
from streamal.engine.inputs import ForgetEvent, ForgetLabeller, ImportLabel, Pause, Resume
from streamal.engine.ledger import Voted, decode_entry
from streamal.engine.trainer import Trainer
from streamal.errors import RecordError
from streamal.messages import Answer
from streamal.records import Event
from tests.engine.rig import DAY, START, Rig, settings


@pytest.fixture
def rig():
    return Rig(repeats="off", audit_share=0)


def votes(rig):
    rig.step()
    entries = map(decode_entry, rig.ledger)
    return [(e.labeller, e.label, e.outcome) for e in entries if isinstance(e, Voted)]


def test_an_answer_that_comes_twice_is_in_the_ledger_once_even_across_a_restart(rig):
    request = rig.feed(50)[0]
    rig.answer(request, "spam")
    rig.answer(request, "spam")
    rig.step()
    rig.restart()
    rig.answer(request, " Spam")
    assert votes(rig) == [("ann", "spam", "accepted")]
    assert rig.trainer.status(rig.now).answers["duplicate"] == 1
    assert rig.labels[request.event_id].label == "spam"


def test_an_answer_after_expiry_still_counts_and_the_request_stays_spent(rig):
    requests = rig.feed(50)
    rig.step(4 * DAY)
    status = rig.trainer.status(rig.now)
    assert (status.pending, status.spend) == (0, len(requests))
    rig.answer(requests[0], "ham")
    assert votes(rig) == [("ann", "ham", "late")]
    assert rig.trainer.status(rig.now).labels == 1


def test_a_second_labeller_adds_a_vote_and_the_same_one_corrects(rig):
    request = rig.feed(50)[0]
    rig.answer(request, "ham")
    rig.answer(request, "spam", "bob")
    rig.answer(request, "spam")
    assert [outcome for *_, outcome in votes(rig)] == ["accepted", "accepted", "corrected"]
    label = rig.labels[request.event_id]
    assert (label.label, label.answers) == ("spam", 2)


def test_a_skip_closes_the_request_and_can_undo_a_label(rig):
    skipped, undone, *others = rig.feed(50)
    rig.answer(skipped, None)
    rig.answer(undone)
    rig.step()
    assert set(rig.labels) == {undone.event_id}
    assert rig.trainer.status(rig.now).pending == len(others)
    rig.answer(undone, None)
    rig.step()
    assert not rig.labels
    assert rig.trainer.model is None


def test_unasked_labels_train_for_nothing_and_twice_add_nothing(rig):
    whole = {"views": {"left": [1, 2, 3], "right": [0, 0, 1]}, "secret": "hidden"}
    for _ in range(2):
        rig.trainer.answer(Answer("spam", event=whole), rig.now)
        rig.trainer.command(ImportLabel(Event("old", {"left": [0, 0, 0]}), "HAM"), rig.now)
    assert votes(rig) == [(None, "spam", "unasked"), (None, "ham", "unasked")]
    status = rig.trainer.status(rig.now)
    assert (status.labels, status.spend, status.audit.samples) == (2, 0, 0)
    assert b"hidden" not in b"".join([*rig.examples.values(), *rig.ledger])


def test_a_trusted_correction_overrules_the_paid_answer():
    rig = Rig(trusted_labellers=["lead"])
    request = rig.feed(50)[0]
    rig.answer(request, "ham")
    rig.trainer.answer(Answer("spam", event_id=request.event_id, labeller="lead"), rig.now)
    rig.step()
    assert rig.labels[request.event_id].label == "spam"


@pytest.mark.parametrize(
    ("label", "meant"),
    [("0", "0"), ("false", "false"), ('"0"', "0"), ("1", "1"), ("1.0", "1"), ('"Spam "', "spam")],
)
def test_labels_are_understood_and_never_confused(label, meant):
    rig = Rig(classes=["0", "1", "false", "spam"])
    request = rig.feed(50)[0]
    raw = f'{{"request_id": "{request.request_id}", "label": {label}, "extra": 1}}'
    rig.trainer.answer(read_answer(raw.encode()), rig.now)
    assert votes(rig) == [(None, meant, "accepted")]


@pytest.mark.parametrize(
    ("raw", "cause"),
    [
        ('{"request_id": "ID", "label": ""}', "unknown_class"),
        ('{"request_id": "ID", "label": false}', "unknown_class"),
        ('{"request_id": "ID", "label": 0}', "unknown_class"),
        ('{"request_id": "ID", "label": "eggs"}', "unknown_class"),
        ('{"request_id": "ID"}', "bad_answer"),
        ('{"request_id": "ID", "label": ["ham"]}', "bad_answer"),
        ('{"request_id": "other", "label": "ham"}', "unknown_request"),
        ('{"event_id": "other", "label": "ham"}', "unknown_event"),
        ('{"event": {"id": "x"}, "label": "ham"}', "bad_event"),
        ('{"event": {"views": {"left": [1]}}, "label": null}', "bad_answer"),
        ('{"event": {"views": {"third": [1]}}, "label": "ham"}', "unknown_view"),
        ('{"label": "ham"}', "bad_answer"),
        ('{"event_id": "EVENT", "label": null}', "bad_answer"),
        ('{"event": {"id": "EVENT", "views": {"left": [1]}}, "label": null}', "bad_answer"),
        ('{"request_id": "ID", "label": "ham", "labeller": "LONG"}', "bad_answer"),
        ("ham", "not_json"),
    ],
)
def test_an_unusable_answer_names_its_cause_and_changes_nothing(rig, raw, cause):
    request = rig.feed(50)[0]
    raw = raw.replace("EVENT", request.event_id).replace("LONG", 2000 * "x")
    with pytest.raises(RecordError) as error:
        rig.trainer.answer(read_answer(raw.replace("ID", request.request_id).encode()), rig.now)
    assert error.value.cause == cause
    assert rig.trainer.step(rig.now).entries == []


def test_a_pause_survives_a_restart_and_answers_still_come_in(rig):
    request = rig.feed(50)[0]
    rig.trainer.command(Pause(), rig.now)
    rig.step()
    rig.restart()
    rig.answer(request)
    assert rig.feed(200) == []
    assert request.event_id in rig.labels
    rig.trainer.command(Resume(), rig.now)
    assert rig.step()


def test_an_erased_event_leaves_only_its_spend_and_is_never_bought_again():
    rig = Rig(budget="100%")
    marked = Event("marked", {"left": "zanzibar quokka", "right": "zanzibar"})
    rig.trainer.receive(rig.summarise([marked]), rig.now)
    (request,) = rig.step()
    rig.answer(request, "spam")
    rig.run(3, size=10)
    spend = rig.book.spend
    rig.trainer.command(ForgetEvent("marked"), rig.now)
    rig.step()
    assert rig.book.spend == spend
    assert "marked" not in rig.examples
    assert "marked" not in rig.labels
    rig.save_checkpoint()
    rig.restart()
    rig.trainer.receive(rig.summarise([marked]), rig.now)
    assert "marked" not in [request.event_id for request in rig.step()]
    with pytest.raises(RecordError, match="erased"):
        rig.trainer.command(ImportLabel(marked, "ham"), rig.now)


def test_an_erasure_leaves_the_model_even_during_a_backlog(rig):
    words = Event("marked", {"left": "zanzibar quokka", "right": [1, 1, 1]})
    rig.trainer.command(ImportLabel(words, "spam"), rig.now)
    rig.run(3)

    def known_words():
        return len(rig.trainer.model.predictor.base.encoder.sides[0].vocabulary.slots)

    assert known_words()
    rig.trainer.command(ForgetEvent("marked"), rig.now)
    spent = rig.book.spent
    rig.trainer.receive(rig.summarise(rig.events(10)), rig.now)
    rig.commit(rig.trainer.step(rig.now, catching_up=True))
    assert not known_words()
    assert rig.book.spent == spent


def test_a_withdrawn_labellers_votes_stop_counting_and_their_events_are_asked_again(rig):
    early, late, *others = rig.feed(50)
    rig.answer(early, labeller="bob")
    for request in others:
        rig.answer(request)
    rig.step(100)
    rig.answer(late, labeller="bob")
    rig.trainer.command(ForgetLabeller("bob", since=rig.now - 1), rig.now)
    rig.step()
    rig.restart()
    assert set(rig.labels) == {request.event_id for request in (early, *others)}
    again = [r for r in rig.feed(50) if r.reason == "repeat"]
    assert [(r.event_id, r.round) for r in again] == [(late.event_id, 2)]


def test_a_withdrawn_label_leaves_the_labels_topic_while_it_is_asked_again(rig):
    request = rig.feed(50)[0]
    rig.answer(request, labeller="bob")
    rig.step()
    rig.trainer.command(ForgetLabeller("bob"), rig.now)
    assert request.event_id in [again.event_id for again in rig.feed(50)]
    assert not rig.labels


def test_a_trusted_label_does_not_wait_for_an_open_request():
    rig = Rig(trusted_labellers=["lead"])
    request = rig.feed(50)[0]
    rig.trainer.answer(Answer("spam", event_id=request.event_id, labeller="lead"), rig.now)
    rig.step()
    assert rig.labels[request.event_id].label == "spam"


def test_labels_that_wait_for_a_repeat_hold_no_others_back(monkeypatch):
    monkeypatch.setattr(desk, "LABELS_PER_STEP", 3)
    rig = Rig(repeats="certified", audit_share=0)
    for request in rig.feed(50):
        rig.answer(request, labeller=None)
    rig.trainer.command(Pause(), rig.now)
    for event in rig.events(4):
        rig.trainer.command(ImportLabel(event, "ham"), rig.now)
    rig.step()
    assert len(rig.labels) == 3
    rig.step()
    assert len(rig.labels) == 4


def test_a_mended_file_can_be_imported_after_its_labeller_is_withdrawn(rig):
    events = rig.events(2)
    for event in events:
        rig.trainer.command(ImportLabel(event, "ham", "file"), rig.now)
    rig.step()
    rig.trainer.command(ForgetLabeller("file"), rig.now)
    rig.step()
    for event, label in 2 * list(zip(events, ["ham", "spam"], strict=True)):
        rig.trainer.command(ImportLabel(event, label, "file"), rig.now)
    assert len(votes(rig)) == 4
    assert [rig.labels[event.id].label for event in events] == ["ham", "spam"]
    assert "repeat" not in [request.reason for request in rig.feed(50)]


def test_a_withdrawn_answer_that_is_delivered_again_stays_withdrawn(rig):
    request = rig.feed(50)[0]
    rig.answer(request, labeller="bob")
    rig.trainer.command(ForgetLabeller("bob"), rig.now)
    rig.answer(request, labeller="bob")
    assert len(votes(rig)) == 1
    assert not rig.labels


def test_zero_is_an_event_id(rig):
    rig.trainer.answer(Answer("ham", event_id=0, event={"views": {"left": [1]}}), rig.now)
    rig.step()
    assert list(rig.labels) == ["0"]


def test_a_paid_label_is_published_though_its_example_is_lost():
    rig = Rig(repeats="certified", audit_share=0)
    request = rig.feed(50)[0]
    rig.answer(request, "spam", None)
    rig.step()
    rig.examples.clear()
    rig.restart()
    assert request.event_id not in [again.event_id for again in rig.feed(50)]
    assert rig.labels[request.event_id].label == "spam"


def test_importing_again_mends_a_lost_example(rig):
    command = ImportLabel(rig.events(1)[0], "ham")
    rig.trainer.command(command, rig.now)
    rig.step()
    rig.examples.clear()
    rig.restart()
    rig.trainer.command(command, rig.now)
    assert len(votes(rig)) == 1
    assert rig.trainer.status(rig.now).labels == 1


def test_an_event_that_would_not_fit_its_topic_is_refused_whole():
    """A field that is mapped and shown is stored three times, so the answer's size is no guide."""
    mapping = {"views": {"a": ["text"], "b": ["text"]}, "show_fields": ["text"]}
    trainer = Trainer(settings(**mapping), START, max_event_bytes=2000)
    trainer.step(START)
    with pytest.raises(RecordError, match="the limit is 2,000"):
        trainer.answer(Answer("ham", event={"id": "large", "text": "x" * 900}), START)
    trainer.answer(Answer("ham", event={"id": "small", "text": "x" * 500}), START)
    assert list(trainer.step(START).examples) == ["small"]
