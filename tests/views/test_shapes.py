"""The scorer's quick reader must give what the usual one gives."""

import json

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamal.errors import RecordError
from streamal.records import Shaped
from streamal.replay.driver import replay
from streamal.replay.synthetic import numeric_stream
from streamal.service.batches import Record
from streamal.service.events import EventDecoder
from tests.engine import rig

USUAL = {"id": "a", "views": {"left": {"x1": 1, "x0": 2.5}, "right": {"x0": 0.5, "x1": True}}}
NUMBERS = st.integers() | st.floats() | st.booleans() | st.none()
VIEWS = st.one_of(
    st.fixed_dictionaries({"x0": NUMBERS, "x1": NUMBERS}),
    st.dictionaries(st.sampled_from(["x0", "x1", "x2"]), NUMBERS | st.just("7"), min_size=1),
)
RECORDS = st.fixed_dictionaries(
    {
        "views": st.fixed_dictionaries(
            {"left": VIEWS, "right": VIEWS}, optional={"third": st.none()}
        )
    },
    optional={"id": NUMBERS | st.sampled_from(["", "b", "c" * 2000]), "other": st.just([{}])},
)


def record(value):
    return Record(7, None, json.dumps(value).encode())


def primed(first=USUAL, **values):
    decoder = EventDecoder(rig.settings(**values))
    decoder.decode_for_scorer(record(first), "events", 0)
    return decoder


def outcome(decode, value):
    try:
        return decode(record(value), "events", 0)
    except RecordError as error:
        return error.cause


@pytest.fixture(scope="module")
def model():
    return replay(numeric_stream(200, features=2), 30).model


def test_an_event_of_a_known_shape_is_written_out_unchanged():
    event = outcome(primed().decode_for_scorer, USUAL)
    assert isinstance(event.views["left"], Shaped)
    assert msgspec.json.encode(event) == msgspec.json.encode(USUAL)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(RECORDS)
def test_both_readers_agree_and_so_do_the_scores(model, value):
    decoder = primed()
    quick, usual = outcome(decoder.decode_for_scorer, value), outcome(decoder.decode, value)
    assert msgspec.to_builtins(quick) == msgspec.to_builtins(usual)
    if not isinstance(usual, str):
        assert np.allclose(model.score([quick]).probabilities, model.score([usual]).probabilities)


@pytest.mark.parametrize("left", [{'a"b': 1}, {"a": {"b": 1}}, {}, [1, "a"], "text", [1, 2.0]])
def test_any_first_event_is_harmless(left):
    first = {"id": "a", "views": {"left": left, "right": "text"}}
    assert msgspec.to_builtins(outcome(primed(first).decode_for_scorer, first)) == first


def test_a_known_shape_does_not_outlive_the_views_or_bypass_a_mapping():
    decoder = primed()
    decoder.expect(["title", "body"])
    assert outcome(decoder.decode_for_scorer, USUAL) == "unknown_view"
    mapped = primed(views={"left": ["views.left.x0"], "right": ["views.right.x0"]})
    assert outcome(mapped.decode_for_scorer, USUAL).views["left"] == {"views.left.x0": 2.5}
