"""The audit through the real scorer, trainer and learner."""

import numpy as np

from streamal.replay.driver import replay
from streamal.replay.synthetic import numeric_stream


def test_the_summary_holds_the_true_error_of_its_window():
    rows = list(numeric_stream(2000, features=3, separation=1.6))
    outcome = replay(rows, 200, audit_share=0.7)
    audit = outcome.summary["audit"]
    wrong = [
        made.label != row["label"] for made, row in zip(outcome.predictions, rows, strict=True)
    ]
    assert outcome.status.audit.to_event == len(rows)
    assert audit["error"]["lower"] < np.mean(wrong[audit["from_event"] :]) < audit["error"]["upper"]
    assert audit["error"]["upper"] - audit["error"]["lower"] < 0.2


def test_training_stops_at_the_target_and_resumes_after_a_drift():
    rows = list(numeric_stream(4000, features=3, separation=4, flip_at=2500))
    outcome = replay(rows, 600, target_error=0.25)
    position = {row["id"]: index for index, row in enumerate(rows)}
    trained = [position[each.event_id] for each in outcome.requests if each.reason != "audit"]
    audited = [position[each.event_id] for each in outcome.requests if each.reason == "audit"]
    assert not [at for at in trained if 1700 < at < 2300]
    assert 3 < len([at for at in audited if 1700 < at < 2300]) < 20
    assert len([at for at in trained if at > 2500]) > 20
