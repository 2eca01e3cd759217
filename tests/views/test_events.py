import json

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st

from streamal.errors import RecordError
from streamal.views.decoding import MAX_DEPTH, MAX_RECORD_BYTES, MAX_VALUES
from streamal.views.events import EventReader, readable
from tests.engine.rig import settings

MAPPED = {"title": ["summary"], "body": ["stars:number", "customer.country", "shop:category"]}


def read(record, **values):
    raw = record if isinstance(record, bytes | None) else json.dumps(record).encode()
    return EventReader(settings(**values)).read(raw, "fallback")


@pytest.mark.parametrize(
    ("given_id", "expected"), [("a", "a"), (7, "7"), (0, "0"), (None, "fallback"), ("", "fallback")]
)
def test_ids(given_id, expected):
    assert read({"id": given_id, "views": {"a": "x"}}).id == expected


def test_a_null_view_is_missing_and_a_bare_number_is_an_array():
    assert read({"views": {"a": None, "b": 3}}).views == {"b": [3]}


def test_nan_and_infinity_are_missing_values():
    event = read(b'{"views": {"a": [NaN, 1e999, -Infinity, 2], "b": {"x": NaN}}}')
    assert event.views == {"a": [None, None, None, 2], "b": {"x": None}}


def test_only_mapped_and_shown_fields_survive():
    record = {"key": {"n": 5}, "summary": "Small", "stars": "2", "shop": 17, "url": "u"}
    record["customer"] = {"country": "NO", "email": "private"}
    event = read(record, views=MAPPED, id_field="key.n", show_fields=["summary", "url", "absent"])
    assert event.id == "5"
    assert event.views == {
        "title": {"summary": "Small"},
        "body": {"stars": 2.0, "customer.country": "NO", "shop": "17"},
    }
    assert readable(event) == {"summary": "Small", "url": "u"}
    assert b"private" not in msgspec.json.encode(event)


def test_a_dotted_key_and_an_array_index_are_found():
    views = {"a": ["customer.country"], "b": ["items.1.sku"]}
    event = read({"customer.country": "NO", "items": [{}, {"sku": 4}]}, views=views)
    assert event.views == {"a": {"customer.country": "NO"}, "b": {"items.1.sku": 4}}


def test_numpy_values_are_plain_data():
    row = {"views": {"a": np.array([1.0, np.nan]), "b": {"n": np.int64(3)}}}
    assert EventReader(settings()).from_object(row, "x").views == {"a": [1, None], "b": {"n": 3}}


def test_other_views_are_refused_once_the_names_are_known():
    reader = EventReader(settings(renamed_views={"old": "a"}))
    reader.expect(("a", "b"))
    assert reader.read(b'{"views": {"old": "x"}}', "1").views == {"a": "x"}
    with pytest.raises(RecordError, match="renamed_views"):
        reader.read(b'{"views": {"a": "x", "c": "y"}}', "1")


def nested(depth):
    return b'{"views": {"a": ' + b"[" * depth + b"]" * depth + b"}}"


BAD = {
    "no value": (None, "tombstone"),
    "empty": (b"", "not_json"),
    "cut short": (b'{"views": {"a": "private', "not_json"),
    "not UTF-8": (b'{"views": {"a": "private\xff"}}', "not_json"),
    "an array": (b'["private"]', "bad_event"),
    "no views": (b'{"text": "private"}', "bad_event"),
    "empty views": (b'{"views": {}}', "bad_event"),
    "three views": (b'{"views": {"a": 1, "b": 2, "c": 3}}', "bad_event"),
    "an object as id": (b'{"id": {"a": "private"}, "views": {"a": 1}}', "bad_event"),
    "deep": (nested(MAX_DEPTH), "too_deep"),
    "very deep": (nested(400_000), "too_deep"),
    "large": (b" " * (MAX_RECORD_BYTES + 1), "too_large"),
    "wide": (b'{"views": {"a": [%b0]}}' % (b"0," * MAX_VALUES), "too_many_features"),
}


@pytest.mark.parametrize(("raw", "cause"), BAD.values(), ids=BAD)
def test_a_bad_record_names_its_cause_and_quotes_no_value(raw, cause):
    with pytest.raises(RecordError) as error:
        read(raw)
    assert error.value.cause == cause
    assert "private" not in str(error.value)


def test_records_just_inside_the_limits_are_read():
    assert read(nested(MAX_DEPTH - 1)).views
    assert len(read({"views": {"a": [0] * (MAX_VALUES - 1)}}).views["a"]) == MAX_VALUES - 1


KEYS = st.sampled_from(["id", "views", "summary", "stars", "shop", "customer", "country"])
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4),
)


@hypothesis_settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.dictionaries(KEYS, JSON), st.sampled_from([{}, MAPPED]))
def test_whatever_is_accepted_survives_being_stored(record, views):
    try:
        event = read(record, views=views)
    except RecordError:
        return
    assert msgspec.json.decode(msgspec.json.encode(event), type=type(event)) == event
