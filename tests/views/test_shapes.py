"""The scorer's quick reader must give what the usual one gives."""

import json
from contextlib import suppress

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from kafka import TopicPartition

from streamal.errors import RecordError
from streamal.service.batches import Record
from streamal.service.events import MISFITS_PER_SHAPE, EventDecoder
from streamal.views.columns import ids_of, views_of
from streamal.views.layout import Layout
from streamal.views.shapes import Shaped
from tests.engine import rig

PARTITIONS = TopicPartition("events", 0), TopicPartition("events", 1)
LEFT, RIGHT = {"x1": 1, "x0": 2.5, "kind": "a", "gap": None}, {"y": True, "note": "some words"}
OWN = {"id": "a", "views": {"left": LEFT, "right": RIGHT}}
FLAT = {"id": "a", "key": 5, **LEFT, **RIGHT, "unmapped": [{}]}
MAPPING = {"left": ["x0:number", "x1", "kind:category", "gap"], "right": ["y", "note", "x1"]}
LAYOUTS = [
    Layout(("x0", "x1", "y"), ("kind=a", "kind=7"), ("note",)),
    Layout(("kind", "x0", "z"), ("x1=1",), ()),  # a stream that has changed since it was learnt
    Layout((), (), ("",)),
]

NUMBERS = st.integers() | st.floats() | st.booleans() | st.none()
ANYTHING = NUMBERS | st.sampled_from(["", "a", "7", "c" * 2000, [1], {"x0": 1}, 10**400])


@st.composite
def like(draw, usual):
    """Mostly the same shape, with other values."""
    twist = draw(st.integers(0, 24))
    if twist == 0:
        return draw(ANYTHING)
    if isinstance(usual, dict):
        made = {key: draw(like(value)) for key, value in usual.items()}
        if twist == 1 and made:
            del made[draw(st.sampled_from(list(made)))]
        return made | {"extra": 1} if twist == 2 else dict(reversed(made.items()))
    if isinstance(usual, str):
        return draw(st.sampled_from([usual, "7", "", "other words"]))
    return usual if isinstance(usual, list) else draw(NUMBERS)


def records(values, key=None):
    return [Record(n, key, json.dumps(value).encode()) for n, value in enumerate(values)]


def read(decoder, *batches):
    def decode_one(record, partition):
        with suppress(RecordError):
            return decoder.decode(record, *partition)
        return None

    return decoder.decode_all(dict(zip(PARTITIONS, batches, strict=False)), decode_one)


def primed(first, **values):
    decoder = EventDecoder(rig.settings(**values))
    read(decoder, records([first]))
    return decoder


def assert_read_alike(first, values, key=None, **given):
    batches = records([first, *values[::2]], key), records([*values[1::2], first], key)
    quick, counts = read(primed(first, **given), *batches)
    usual, usual_counts = read(EventDecoder(rig.settings(**given)), *batches)
    assert isinstance(quick, Shaped) or key
    assert not isinstance(usual, Shaped)
    assert (msgspec.json.encode(list(quick)), counts) == (msgspec.json.encode(usual), usual_counts)
    assert list(ids_of(quick)) == ids_of(usual)
    assert list(quick[1:-1]) == usual[1:-1]
    for layout in LAYOUTS:
        for name in ("left", "right", "other"):
            readings = (layout.read(views_of(events, name)) for events in (quick, usual))
            np.testing.assert_equal(*map(comparable, readings))


def comparable(reading):
    entries = sorted(zip(reading.rows, reading.slots, reading.values, strict=True))
    return reading.present, reading.numbers.clip(-1e30, 1e30), *reading[2:4], entries


CASES = {
    "own views": (OWN, {}),
    "text and array": ({"id": 1, "views": {"left": "some words", "right": [1, 2.5]}}, {}),
    "one view": ({"views": {"left": {"x0": 1}}}, {}),
    "renamed": ({"views": {"old": LEFT, "right": RIGHT}}, {"renamed_views": {"old": "left"}}),
    "mapped": (FLAT, {"views": MAPPING}),
    "shown view": (FLAT, {"views": {"left": ["x0"], "y": ["note", "y"]}, "show_fields": ["y"]}),
    "id and shown": (FLAT, {"views": MAPPING, "id_field": "key", "show_fields": ["note"]}),
}


@pytest.mark.parametrize("case", CASES)
@settings(derandomize=True, deadline=None, max_examples=60)
@given(data=st.data())
def test_both_readers_give_the_same_events_and_features(case, data):
    first, values = CASES[case]
    key = data.draw(st.sampled_from([None, None, b"key", b"k" * 2000]))
    assert_read_alike(first, data.draw(st.lists(like(first), max_size=8)), key, **values)


@pytest.mark.parametrize("left", [{'a"b': 1}, {"a": {"b": 1}}, {}, [1, "a"], 3, None, {"x": 1e999}])
def test_any_first_event_is_harmless(left):
    first = {"id": "a", "views": {"left": left, "right": "text"}}
    decoder = primed(first)
    (record,) = records([first])
    assert list(read(decoder, [record])[0]) == [decoder.decode(record, "events", 0)]


@pytest.mark.parametrize(
    "values",
    [
        {"views": {"left": ["x1:category"], "right": ["y"]}},
        {"views": {"left": ["kind:number", "x0"], "right": ["y"]}},
        {"views": {"left": ["x0", "unmapped.0"], "right": ["y"]}},
        {"views": MAPPING, "show_fields": ["key"]},
        {"views": MAPPING, "id_field": "x1"},
    ],
)
def test_a_mapping_that_converts_or_descends_is_left_to_the_usual_reader(values):
    events, _ = read(primed(FLAT, **values), records([FLAT]))
    assert events == [EventDecoder(rig.settings(**values)).decode(*records([FLAT]), "events", 0)]


def test_no_depth_of_nesting_is_accepted_and_then_refused():
    start = json.dumps(OWN)[:-1].encode()
    for depth in range(400, 1600):
        raw = b'%b,"z":%b%b}' % (start, b"[" * depth, b"]" * depth)
        events, _ = read(primed(OWN), [*records([OWN, OWN]), Record(2, None, raw)])
        deeper = lambda levels: deeper(levels - 1) if levels else events[-1]  # noqa: B023, E731
        assert deeper(20).id == "a"


def test_a_shape_does_not_outlive_the_views():
    decoder = primed(OWN)
    decoder.expect(["title", "body"])
    assert read(decoder, records([OWN])) == ([], [0])


def test_the_shape_follows_the_stream():
    decoder, other = primed(OWN), {"views": {"left": {"z": 1}, "right": "text"}}
    assert not isinstance(read(decoder, records([other] * (MISFITS_PER_SHAPE + 1)))[0], Shaped)
    assert isinstance(read(decoder, records([other]))[0], Shaped)
