import base64
import json
import logging
from contextlib import suppress
from decimal import Decimal
from types import SimpleNamespace
from uuid import UUID

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamal.errors import RecordError, SettingsError
from streamal.service.avro import GRACE_SECONDS, AvroDecoder
from streamal.service.web import UnavailableError
from tests.programs import free_port
from tests.service.registry import Registry, encode, framed, record_of

REVIEW = record_of(title="string", stars="int")
VALUE = {"title": "Runs small", "stars": 2}
GUID = UUID("12345678-1234-5678-1234-567812345678")


@pytest.fixture
def registry():
    with Registry() as registry:
        registry.add(1, REVIEW)
        yield registry


@pytest.fixture
def clock():
    return SimpleNamespace(now=1000.0)


@pytest.fixture
def decoder(registry, clock):
    return AvroDecoder(registry.url, lambda: clock.now)


def logical(kind, name, **more):
    return {"type": kind, "logicalType": name, **more}


@pytest.mark.parametrize(
    ("kind", "written", "read"),
    [
        (["null", "string"], None, None),
        (["null", "string", "long"], 7, 7),
        (["null", record_of("Inner", a="int")], {"a": 1}, {"a": 1}),
        ({"type": "enum", "name": "E", "symbols": ["web", "shop"]}, "shop", "shop"),
        ({"type": "map", "values": "double"}, {"a": 0.5}, {"a": 0.5}),
        ({"type": "array", "items": "float"}, [0.5, 2.0], [0.5, 2.0]),
        ("bytes", b"\xff\0", "/wA="),
        (logical("bytes", "decimal", precision=6, scale=2), Decimal("-12.50"), -12.5),
        (logical("bytes", "decimal", precision=30), Decimal(10**20 + 1), 10**20 + 1),
        (logical("long", "timestamp-millis"), 86_400_500, "1970-01-02T00:00:00.500000Z"),
        (logical("long", "timestamp-micros"), 10**6, "1970-01-01T00:00:01Z"),
        (logical("long", "timestamp-nanos"), 10**9, "1970-01-01T00:00:01Z"),
        (logical("long", "local-timestamp-millis"), 1000, "1970-01-01T00:00:01"),
        (logical("long", "timestamp-millis"), 2**63 - 1, None),
        (logical("int", "date"), 1, "1970-01-02"),
        (logical("int", "time-millis"), 61_000, "00:01:01"),
        (logical("string", "uuid"), str(GUID), str(GUID)),
        (logical("long", "somebody-elses"), 5, 5),
    ],
)
def test_the_documented_mapping(registry, decoder, kind, written, read):
    schema = record_of(field=kind)
    registry.add(2, schema)
    assert decoder.decode(framed(2, schema, {"field": written})) == {"field": read}


def test_the_id_may_be_a_guid_or_in_a_header(registry, decoder):
    registry.routes[f"/schemas/guids/{GUID}"] = {"schema": json.dumps(REVIEW)}
    body = encode(REVIEW, VALUE)
    assert decoder.decode(b"\1" + GUID.bytes + body) == VALUE
    assert decoder.decode(body, [("__value_schema_id", b"\1" + GUID.bytes)]) == VALUE
    assert decoder.decode(body, [("other", None), ("__value_schema_id", b"\0\0\0\0\1")]) == VALUE


def test_a_schema_may_refer_to_others(registry, decoder):
    price = record_of("Price", amount=logical("bytes", "decimal", precision=4, scale=1))
    reference = {"name": "Price", "subject": "shop/price", "version": 3}
    registry.routes["/subjects/shop%2Fprice/versions/3"] = {"schema": json.dumps(price)}
    registry.add(2, record_of(net="Price", gross="Price"), references=[reference, reference])
    value = {"net": {"amount": Decimal("1.5")}, "gross": {"amount": Decimal("2.5")}}
    raw = framed(2, record_of(net=price, gross="Price"), value)
    assert decoder.decode(raw) == {"net": {"amount": 1.5}, "gross": {"amount": 2.5}}


def test_a_schema_is_fetched_once_and_outlasts_an_outage(registry, decoder):
    decoder.decode(framed(1, REVIEW, VALUE))
    registry.outage = (503, "")
    assert decoder.decode(framed(1, REVIEW, VALUE)) == VALUE
    assert len(registry.calls) == 1


@pytest.mark.parametrize(
    "outage",
    [(500, "{}"), (429, ""), (401, '{"error_code": 401}'), (404, "no route"), (200, "<html>")],
)
def test_an_outage_never_makes_a_dead_letter(registry, decoder, clock, outage):
    registry.outage = outage
    for _ in range(3):
        with pytest.raises(UnavailableError):
            decoder.decode(framed(1, REVIEW, VALUE))
        clock.now += 3600
    registry.outage = None
    assert decoder.decode(framed(1, REVIEW, VALUE)) == VALUE


def test_a_new_schema_may_reach_the_registry_late(registry, decoder):
    with pytest.raises(UnavailableError):
        decoder.decode(framed(2, REVIEW, VALUE))
    registry.add(2, REVIEW)
    assert decoder.decode(framed(2, REVIEW, VALUE)) == VALUE


def test_unknown_ids_are_rejected_after_one_wait(registry, decoder, clock):
    with pytest.raises(UnavailableError):
        decoder.decode(framed(2, REVIEW, VALUE))
    clock.now += GRACE_SECONDS
    for schema_id in (2, 3, 2, 3):
        with pytest.raises(RecordError, match=f"has no schemas/ids/{schema_id}"):
            decoder.decode(framed(schema_id, REVIEW, VALUE))
    assert len(registry.calls) == 3


@pytest.mark.parametrize(
    ("raw", "cause"),
    [
        (None, "tombstone"),
        (b"", "bad_event"),
        (b'{"title": "JSON"}', "bad_event"),
        (b"\0\0\0", "bad_event"),
        (framed(1, REVIEW, VALUE)[:-3], "bad_event"),
        (b"\0\0\0\0\2", "bad_event"),
        (b"\0\0\0\0\3", "bad_event"),
        (b"\0\0\0\0\4" + b"\2" * 100_000, "too_deep"),
    ],
    ids=["null", "empty", "json", "short", "cut", "protobuf", "invalid", "deep"],
)
def test_a_bad_record_is_the_records_fault(registry, decoder, raw, cause):
    registry.add(2, "message M {}", schemaType="PROTOBUF")
    registry.add(3, record_of(field="Undefined"))
    registry.add(4, record_of(next=["null", "Event"]))
    with pytest.raises(RecordError) as caught:
        decoder.decode(raw)
    assert caught.value.cause == cause


def test_any_payload_gives_json_or_a_record_error(registry, decoder):
    schema = record_of(
        a=["null", "string", logical("int", "date")],
        b={"type": "array", "items": logical("bytes", "decimal", precision=4, scale=2)},
        c={"type": "map", "values": {"type": "enum", "name": "E", "symbols": ["x"]}},
    )
    registry.add(2, schema)

    @settings(derandomize=True, deadline=None, max_examples=300, database=None)
    @given(st.binary(max_size=30))
    def check(payload):
        with suppress(RecordError):
            assert json.dumps(decoder.decode(b"\0\0\0\0\2" + payload)).startswith('{"a"')

    check()


def test_credentials_are_sent_and_never_shown(registry, caplog):
    caplog.set_level(logging.DEBUG)
    url = registry.url.replace("//", "//key:hunter%2F2@")
    AvroDecoder(url).decode(framed(1, REVIEW, VALUE))
    assert registry.calls[0][1] == "Basic " + base64.b64encode(b"key:hunter/2").decode()
    with pytest.raises(UnavailableError, match="cannot reach the schema registry") as caught:
        AvroDecoder(f"http://key:hunter2@127.0.0.1:{free_port()}").decode(b"\0\0\0\0\1")
    assert "hunter" not in caplog.text + str(caught.value)


@pytest.mark.parametrize("url", ["127.0.0.1:8081", "ftp://127.0.0.1", "http://", "http://[::1"])
def test_a_malformed_address_stops_the_start(url):
    with pytest.raises(SettingsError, match="must look like"):
        AvroDecoder(url)
