"""A field that is taken out of the settings must not reach a labeller from an older event."""

import zlib

import pytest

from streamal.engine.inputs import ForgetLabeller
from streamal.views.events import EventReader
from tests.engine.rig import Rig

WIDE = {"title": ["summary"], "body": ["text", "card:category"]}
NARROW = {"title": ["summary"], "body": ["text"]}
SHOWN = {"summary": "small", "text": "sent back"}
VIEWS = {"title": {"summary": "small"}, "body": {"text": "sent back"}}


def summary(rig, count):
    reader, row = EventReader(rig.settings), SHOWN | {"card": "private"}
    return rig.summarise([reader.from_object(row, f"e{rig.offset + n}") for n in range(count)])


@pytest.mark.parametrize(
    ("before", "after", "shown"),
    [
        ({"views": WIDE}, {"views": NARROW}, VIEWS),
        ({"views": WIDE}, {"show_fields": ["summary", "text"]}, SHOWN),
        ({"views": NARROW, "show_fields": ["text", "card"]}, {"show_fields": list(SHOWN)}, SHOWN),
        ({"views": NARROW, "show_fields": ["card"]}, {"show_fields": []}, VIEWS),
        ({"views": WIDE, "show_fields": ["title", "body"]}, {"views": NARROW}, VIEWS),
    ],
)
def test_requests_show_only_what_todays_settings_allow(before, after, shown):
    rig = Rig(strategy="random", repeats="off", audit_share=0, **before)
    rig.trainer.receive(summary(rig, 20), rig.now)
    answered, _ = rig.step()
    rig.answer(answered, "ham")
    rig.trainer.receive(summary(rig, 10), rig.now)
    rig.commit(rig.trainer.step(rig.now))  # one request is paid for and not yet sent
    rig.save_checkpoint()
    queued, stored = summary(rig, 100), set(rig.examples)

    rig.restart(**after)
    rig.trainer.command(ForgetLabeller("ann"), rig.now)
    rig.trainer.receive(queued, rig.now)
    requests = rig.step()
    assert {request.reason for request in requests} == {"seed", "repeat"}
    assert [request.event for request in requests] == 11 * [shown]
    if rig.settings.views["body"] == ("text",):
        assert not any(b"private" in rig.examples[key] for key in set(rig.examples) - stored)
        assert b"private" not in zlib.decompress(rig.trainer.checkpoint())


def test_an_event_with_nothing_left_to_show_is_not_paid_for():
    rig = Rig(strategy="random", repeats="off", audit_share=0, views=NARROW)
    rig.trainer.receive(summary(rig, 10), rig.now)
    rig.answer(rig.step()[0], "ham")
    rig.step()
    rig.save_checkpoint()
    queued = summary(rig, 100)
    rig.restart(views={"title": ["headline"], "body": ["words"]})
    rig.trainer.command(ForgetLabeller("ann"), rig.now)
    rig.trainer.receive(queued, rig.now)
    assert rig.step() == []
