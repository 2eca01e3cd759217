"""The formats of the state, candidates and control topics."""

import threading

import pytest

from streamal.engine.inputs import ForgetLabeller, ImportLabel, Pause, Span, Summary
from streamal.errors import RecordError
from streamal.records import Event, Guess, Kept, Sighting
from streamal.service.envelopes import open_command, open_summary, seal, seal_summary
from streamal.service.metrics import Metrics
from streamal.service.shared import Shared
from streamal.service.state import CHUNK_BYTES, MODEL, StateReader, StateWriter
from streamal.settings.loading import make_settings

LARGE = bytes(range(256)) * 5000


def read(records, reader=None):
    reader = reader or StateReader([MODEL])
    for key, value in records:
        reader.feed(key, value)
    return reader


def test_a_large_part_travels_in_chunks_and_only_when_it_changes():
    writer = StateWriter()
    first = writer.records(MODEL, {"body": LARGE, "head": b"1", "empty": b""})
    assert max(len(value) for _, value in first) == CHUNK_BYTES
    reader = read(first)
    before = reader.get(MODEL)
    assert before == {"body": LARGE, "head": b"1", "empty": b""}

    second = writer.records(MODEL, {"body": LARGE, "head": b"2"})
    assert [key for key, _ in second] == [b"model/head/0", b"model"]
    after = read(second, reader).get(MODEL)
    assert after["head"] == b"2"
    assert after["body"] is before["body"]


def test_no_chunk_outlives_its_part_even_if_an_earlier_trainer_wrote_it():
    reader = read(StateWriter().records(MODEL, {"body": LARGE, "old": b"secret"}))
    read(StateWriter().records("checkpoint", {"book": b"kept"}), reader)
    successor = StateWriter(reader.keys)
    read(successor.records(MODEL, {"body": b"small"}), reader)
    assert reader.keys == {b"model", b"model/body/0", b"checkpoint", b"checkpoint/book/0"}
    read(successor.records(MODEL, None), reader)
    assert reader.keys == {b"checkpoint", b"checkpoint/book/0"}
    assert not reader.has(MODEL)


def test_chunks_of_another_version_are_never_taken_for_a_model():
    writer = StateWriter()
    first = writer.records(MODEL, {"body": LARGE})
    second = writer.records(MODEL, {"body": LARGE[::-1]})
    assert read(first[1:]).get(MODEL) is None
    assert read([*first, second[0]]).get(MODEL) is None
    assert read([*first[1:], *second]).get(MODEL) == {"body": LARGE[::-1]}


SHA256_OF_ABC = b"ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"
STORED_MANIFEST = b'{"format":1,"parts":{"head":{"chunks":1,"sha256":"%b"}}}' % SHA256_OF_ABC


@pytest.mark.parametrize(
    ("manifest", "parts"),
    [
        (STORED_MANIFEST, {"head": b"abc"}),
        (STORED_MANIFEST.replace(b'"format":1', b'"format":2'), None),
        (STORED_MANIFEST.replace(b'"chunks":1', b'"chunks":1000000000000'), None),
        (b"\xff", None),
    ],
)
def test_a_stored_manifest(manifest, parts):
    assert read([(b"model/head/0", b"abc"), (b"model", manifest)]).get(MODEL) == parts


@pytest.mark.parametrize(
    ("stored", "command"),
    [
        (b'{"format":1,"body":{"type":"pause"}}', Pause()),
        (
            b'{"format":1,"body":{"type":"forget_labeller","labeller":"ann","since":5.0}}',
            ForgetLabeller("ann", 5.0),
        ),
        (
            b'{"format":1,"body":{"type":"import","event":{"id":"e","views":{"a":"x"}},'
            b'"label":"keep","labeller":null}}',
            ImportLabel(Event("e", {"a": "x"}), "keep"),
        ),
    ],
)
def test_a_stored_command(stored, command):
    assert open_command(stored) == open_command(seal(command)) == command


@pytest.mark.parametrize("raw", [None, b"pause", b'{"format":2,"body":{"type":"pause"}}'])
def test_a_foreign_command_is_refused(raw):
    with pytest.raises(RecordError):
        open_command(raw)


def test_a_summary_too_large_for_its_topic_still_stands_for_every_event():
    events = [Kept.of(Event(str(number), {"a": "x" * 1000})) for number in range(101)]
    sample = [Sighting(event, 10.0, Guess(0, (0, 1), (0.5, 0.5))) for event in events]
    summary = Summary([Span("t/0", 0, 1009, 1010)], 1010, 7, sample, events, ("a", "b"))
    assert open_summary(seal_summary(summary, 10**6)) == summary

    raw = seal_summary(summary, 60_000)
    thinned = open_summary(raw)
    assert 20_000 < len(raw) <= 60_000
    assert thinned.spans == summary.spans
    assert sum(sighting.weight for sighting in thinned.sample) == pytest.approx(1010)


def test_a_trainers_own_model_prevails_only_during_its_term():
    settings = make_settings({"classes": ["no", "yes"], "budget": 1})
    shared, over = Shared(settings, Metrics(settings)), threading.Event()
    older, own, successors = ({"head": text} for text in (b"older", b"own", b"successor's"))
    shared.serve_own(own, over)
    shared.serve(older)
    assert shared.model_parts is own

    over.set()
    shared.serve(successors)
    shared.serve_own(own, over)
    assert shared.model_parts is successors
