"""The election's own guard against a service that has our name by mistake."""

import pytest
from kafka.errors import InconsistentGroupProtocolError

from streamal.service.clients import make_admin
from streamal.service.election import campaign
from streamal.service.metrics import Metrics
from streamal.service.shared import Shared
from streamal.service.threads import in_thread
from streamal.service.topics import ensure_topics
from tests.programs import wait_for


def test_a_namesake_cannot_join_even_before_there_is_a_ledger_to_tell(settings):
    with make_admin(settings) as admin:
        topics = ensure_topics(settings, admin, ["ledger", "events"])
    others = topics | {"events": topics["events"]._replace(name="orders")}
    ours, namesake = (Shared(settings, Metrics(settings), topics=t) for t in (topics, others))
    terms = []

    def serve(shared, over):
        terms.append(shared)
        over.wait()

    running = in_thread("ours", lambda: campaign(ours, serve))
    try:
        wait_for(lambda: terms, "a term")
        with pytest.raises(InconsistentGroupProtocolError):
            campaign(namesake, serve)
        assert not running.done()
    finally:
        ours.stop.set()
    running.result(120)
    assert terms == [ours]
