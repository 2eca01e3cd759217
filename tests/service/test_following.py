"""What a scorer serves after it has read the state topic from its start."""

import pytest

from streamal.service.clients import Writer, make_admin
from streamal.service.following import follow_model
from streamal.service.metrics import Metrics
from streamal.service.shared import Shared
from streamal.service.state import MODEL, STATUS, StateWriter
from streamal.service.topics import ensure_topics

OLD, NEW, BULLETIN = {"head": b"old"}, {"head": b"new"}, {"bulletin": b"{}"}


@pytest.mark.parametrize(
    ("written", "served"),
    [
        ([], OLD),
        ([(STATUS, BULLETIN)], OLD),
        ([(MODEL, NEW), (STATUS, BULLETIN)], NEW),
        ([(MODEL, NEW), (MODEL, None)], None),
        ([(MODEL, None), (MODEL, NEW)], NEW),
    ],
)
def test_a_model_serves_until_it_is_replaced_or_withdrawn(settings, written, served):
    with make_admin(settings) as admin:
        topics = ensure_topics(settings, admin)
    with Writer(settings) as writer:
        state = StateWriter()
        for bundle, parts in written:
            for key, value in state.records(bundle, parts):
                writer.send(topics["state"].name, value, key)
        writer.confirm()
    shared = Shared(settings, Metrics(settings), topics=topics, model_parts=OLD)
    shared.stop.set()
    follow_model(shared)
    assert shared.model_parts == served
