"""The lean consumer must give exactly the records that kafka-python's own does."""

from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st
from kafka import KafkaProducer, TopicPartition
from kafka.errors import CorruptRecordError
from kafka.record.default_records import DefaultRecordBatch, DefaultRecordBatchBuilder

from streamal.service.batches import Record, unpack
from streamal.service.clients import make_admin
from streamal.service.reading import make_reader, read_range
from streamal.service.topics import ensure_topics
from tests.service.plain import read_records

# Around each length at which a varint grows.
SIZES = st.sampled_from([0, 1, 57, 63, 64, 65, 500, 8185, 8191, 8192, 70_000])
BLOBS = st.none() | SIZES.map(lambda size: (b"\x80\xff\x01" * size)[:size])
HEADERS = st.lists(st.tuples(st.just("trace"), BLOBS), max_size=2)
RECORDS = st.tuples(st.integers(0, 2**45), BLOBS, BLOBS, HEADERS)


def build(records, codec=0, step=1):
    builder = DefaultRecordBatchBuilder(2, codec, False, -1, -1, -1, 1 << 30)
    for number, (timestamp, key, value, headers) in enumerate(records):
        builder.append(number * step, timestamp, key, value, headers)
    return builder.build()


@hypothesis_settings(derandomize=True, deadline=None, max_examples=150)
@given(st.lists(RECORDS, min_size=1, max_size=5), st.integers(0, 4), st.sampled_from([1, 1, 3]))
def test_any_batch_unpacks_to_what_was_put_in(records, codec, step):
    expected = [Record(n * step, key, value) for n, (_, key, value, _) in enumerate(records)]
    assert unpack(DefaultRecordBatch(build(records, codec, step))) == expected


@pytest.mark.parametrize("cut", [1, 7, 50])
def test_a_batch_that_is_cut_short_is_an_error(cut):
    with pytest.raises(CorruptRecordError):
        unpack(DefaultRecordBatch(build([(0, b"key", b"v" * 30, [])] * 3)[:-cut]))


def test_aborted_records_are_skipped_and_a_read_may_start_and_end_inside_a_batch(broker, settings):
    with make_admin(settings) as admin:
        topic = ensure_topics(settings, admin, ["answers"])["answers"]
    options = {"transactional_id": topic.name, "linger_ms": 1000}
    with closing(KafkaProducer(bootstrap_servers=broker, **options)) as producer:
        producer.init_transactions()
        for word, commit in (("a", True), ("b", False), ("c", True), ("d", False)):
            producer.begin_transaction()
            for number in range(200):
                producer.send(topic.name, f"{word}{number}".encode())
            producer.flush()
            (producer.commit_transaction if commit else producer.abort_transaction)()

    usual = [(r.offset, r.value) for r in read_records(broker, topic.name, "read_committed")]
    assert [value for _, value in usual] == [f"{w}{n}".encode() for w in "ac" for n in range(200)]

    partition = TopicPartition(topic.name, 0)
    with make_reader(settings) as reader:
        whole = read_range(settings, reader, {partition: 0}, reader.end_offsets([partition]))
        assert [(record.offset, record.value) for record in whole] == usual
        part = read_range(settings, reader, {partition: usual[150][0]}, {partition: usual[250][0]})
        assert [(record.offset, record.value) for record in part] == usual[150:250]
