"""Each harm, planted in the evidence of a sound run, is counted."""

from fractions import Fraction

import pytest

from benchmarks.faults.checker import HARMS, Evidence, Limits, judge

LIMITS = Limits(Fraction(1, 10), 2, 5)
ANSWER = {"request_id": "r1", "labeller": "ann", "label": "keep"}
VOTE = {"type": "voted", **ANSWER}
PAID = [{"type": "requested", "request_id": f"r{number}"} for number in (1, 2, 3)]


def request(at, number, event=None):
    return at, {"request_id": f"r{number}", "event_id": f"e{event or number}", "round": 1}


SOUND = Evidence(
    event_times=[float(second) for second in range(30)],
    requests=[request(10, 1), request(11, 1), request(20, 2), request(30, 3)],
    answers=[ANSWER, ANSWER, ANSWER | {"request_id": "unknown"}],
    ledger=[*PAID, VOTE],
    exported=[{"id": "e1", "views": {"a": "text"}, "answers": [["ann", "keep"]]}],
)


@pytest.mark.parametrize(
    ("change", "harm"),
    [
        ({}, None),
        ({"ledger": PAID}, "lost_answers"),
        ({"ledger": [*PAID, VOTE, VOTE]}, "lost_answers"),
        ({"ledger": [*PAID, VOTE | {"label": "return"}]}, "lost_answers"),
        ({"exported": []}, "lost_answers"),
        ({"exported": [SOUND.exported[0] | {"views": {}}]}, "lost_answers"),
        ({"ledger": [*PAID[:2], VOTE]}, "overspent"),
        ({"requests": [request(10, 1), request(18, 2)]}, "overspent"),
        ({"requests": [request(30, 1), request(31, 2), request(34, 3)]}, "overspent"),
        ({"requests": [request(10, 1), request(20, 2, event=1)]}, "duplicate_requests"),
    ],
)
def test_the_checker_counts(change, harm):
    figures = judge(SOUND._replace(**change), LIMITS)
    assert {key: figures[key] for key in HARMS} == {key: int(key == harm) for key in HARMS}
    assert figures["answers"] == 1
