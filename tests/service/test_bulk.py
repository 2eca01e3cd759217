"""Batches that we encode ourselves must be what the broker and any consumer expect."""

import os

import pytest

from streamal.service.clients import BrokerError, Writer
from tests.service.plain import admin, read_records

# Around each length at which a varint grows, and past a whole batch.
SIZES = [0, 1, 56, 57, 63, 64, 65, 8185, 8191, 8192, 300_000]


def make_topic(broker, name, max_bytes=1_000_000):
    with admin(broker) as client:
        configs = {"max.message.bytes": str(max_bytes)}
        client.create_topics(
            {name: {"num_partitions": 1, "replication_factor": 1, "configs": configs}}
        )


def test_records_arrive_whole_and_in_order_among_single_ones(broker, name, settings):
    make_topic(broker, name)
    sized = [(os.urandom(size % 100), os.urandom(size)) for size in SIZES]
    many = [(b"%d" % number, b"v") for number in range(60_000)]
    with Writer(settings) as writer:
        writer.send(name, b"first", b"k", 0)
        writer.send_all(name, 0, sized)
        writer.send_all(name, 0, [])
        writer.send(name, b"between", b"k", 0)
        writer.send_all(name, 0, many)
    expected = [(b"k", b"first"), *sized, (b"k", b"between"), *many]
    records = read_records(broker, name)
    assert [(record.key, record.value) for record in records] == expected
    assert [record.offset for record in records] == list(range(writer.end_offset))
    assert abs(records[-1].timestamp - records[0].timestamp) < 60_000


def test_a_batch_that_is_too_large_for_the_topic_is_split(broker, name, settings):
    make_topic(broker, name, max_bytes=3000)
    sent = [(b"%d" % number, os.urandom(100)) for number in range(200)]
    with Writer(settings) as writer:
        writer.send_all(name, 0, sent)
    assert [(record.key, record.value) for record in read_records(broker, name)] == sent


@pytest.mark.parametrize("place", [0, 4, 9])
def test_any_record_that_is_refused_is_an_error(broker, name, settings, place):
    make_topic(broker, name, max_bytes=3000)
    sent = [(b"k", os.urandom(5000 if number == place else 10)) for number in range(10)]
    with pytest.raises(BrokerError), Writer(settings) as writer:
        writer.send_all(name, 0, sent)
