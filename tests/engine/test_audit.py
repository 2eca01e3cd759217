"""What the audit has decided is on the ledger, and so outlasts the trainer."""

from tests.engine.rig import Rig


def test_a_stop_survives_a_restart_and_keeps_a_thin_audit():
    rig = Rig(target_error=0.6, budget="20%", repeats="off")
    for _ in range(40):
        rig.run(1)
        if rig.book.stopped:
            break
    assert "below its target" in rig.book.stopped
    rig.restart()
    sent = len(rig.sent)
    rig.run(10)
    assert [request.reason for request in rig.sent[sent:]] == 10 * ["audit"]
    assert rig.notices.count("training_stopped") == 1


def test_a_drift_is_reported_and_survives_a_restart():
    rig = Rig(budget="20%", repeats="off", audit_share=0.5)
    rig.run(12)
    assert rig.trainer.status(rig.now).drifts == 0
    for _ in range(16):
        for request in rig.feed(50):
            rig.answer(request, "ham" if rig.truth[request.event_id] == "spam" else "spam")
    rig.step()
    before = rig.trainer.status(rig.now)
    assert before.drifts == rig.notices.count("drift") > 0
    assert before.audit.from_event >= 600
    rig.restart()
    after = rig.trainer.status(rig.now)
    assert (after.drifts, after.audit) == (before.drifts, before.audit)


def test_guesses_made_under_other_classes_are_not_audited():
    rig = Rig(repeats="off", audit_share=0.9)
    rig.run(2)
    queued = rig.summarise(rig.events(100))
    rig.restart(classes=["spam", "ham"])
    rig.trainer.receive(queued, rig.now)
    reasons = [request.reason for request in rig.step()]
    assert len(reasons) == 10
    assert "audit" not in reasons
