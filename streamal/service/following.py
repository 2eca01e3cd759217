"""Follow the state topic, and hand each new model's parts to the scorer."""

from kafka import TopicPartition

from streamal.service.clients import make_consumer
from streamal.service.reading import read_range, seek_to
from streamal.service.shared import Shared
from streamal.service.state import MODEL, StateReader

PART = "model"
IDLE_SECONDS = 0.2


def follow_model(shared: Shared) -> None:
    """Keep `shared.model_parts` up to date. If the topic is lost, the last model stays."""
    if shared.writes_model:  # a second copy would only add to the trainer's memory
        shared.health.ready(PART)
        shared.stop.wait(IDLE_SECONDS)
        return
    topics = shared.pick("state")
    state = StateReader([MODEL])
    partition = TopicPartition(topics["state"].name, 0)
    with make_consumer(
        shared.settings, lean=True, max_partition_fetch_bytes=4 << 20, fetch_max_wait_ms=1000
    ) as consumer:
        starts, ends = consumer.beginning_offsets([partition]), consumer.end_offsets([partition])
        mentioned = False  # a topic that was created again says nothing of the model at first
        for record in read_range(shared.settings, consumer, starts, ends):
            mentioned |= state.feed(record.key, record.value)
        if mentioned:
            _serve(shared, state)
        shared.health.ready(PART)

        seek_to(consumer, ends)
        while shared.goes_on(PART, topics) and not shared.writes_model:
            for record in consumer.poll(1000).get(partition, ()):
                if state.feed(record.key, record.value):
                    _serve(shared, state)


def _serve(shared: Shared, state: StateReader) -> None:
    """A withdrawn model goes. One that cannot be read yet leaves the last in service."""
    shared.serve((state.get(MODEL) or shared.model_parts) if state.has(MODEL) else None)
