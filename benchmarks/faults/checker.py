"""Judge a run by its topics and its exported labels alone. Nothing here imports streamal."""

import json
import math
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from fractions import Fraction
from typing import Any, NamedTuple

from tests.service.plain import read_json, read_records

HARMS = ("lost_answers", "overspent", "duplicate_requests")

Json = dict[str, Any]


class Limits(NamedTuple):
    """A budget of a share of the events, and of a rate."""

    share: Fraction
    requests: int
    seconds: int

    def setting(self) -> list[str]:
        return [f"{float(self.share * 100):g}%", f"{self.requests}/{self.seconds}s"]


class Evidence(NamedTuple):
    """Times are those of the records, in seconds."""

    event_times: list[float]
    requests: list[tuple[float, Json]]  # all that any consumer can see, even if aborted
    answers: list[Json]
    ledger: list[Json]  # committed
    exported: list[Json]
    aborted_records: int = 0  # of the ledger


def gather(broker: str, name: str, exported: list[Json]) -> Evidence:
    """Read the topics of a service that has stopped."""
    requests = read_records(broker, f"{name}.requests")
    ledger = read_json(broker, f"{name}.ledger", "read_committed")
    return Evidence(
        sorted(record.timestamp / 1000 for record in read_records(broker, f"{name}.events")),
        [(record.timestamp / 1000, json.loads(record.value)) for record in requests],
        read_json(broker, f"{name}.answers"),
        ledger,
        exported,
        len(read_records(broker, f"{name}.ledger")) - len(ledger),
    )


def judge(evidence: Evidence, limits: Limits) -> dict[str, int]:
    """The harms, and figures that show how hard the run was."""
    first_seen: dict[str, tuple[float, Json]] = {}
    for at, request in evidence.requests:
        first_seen.setdefault(request["request_id"], (at, request))
    times = sorted(at for at, _ in first_seen.values())
    event_of = {request_id: request["event_id"] for request_id, (_, request) in first_seen.items()}
    answers = [answer for answer in evidence.answers if answer["request_id"] in event_of]
    given = {(a["request_id"], a["labeller"], a["label"]) for a in answers}
    return {
        "answers": len(given),
        "lost_answers": _lost(given, event_of, evidence),
        "overspent": _overspent(times, set(first_seen), evidence, limits),
        "duplicate_requests": _bought_twice([request for _, request in evidence.requests]),
        "requests": len(first_seen),
        "allowed_requests": math.floor(limits.share * len(evidence.event_times)),
        "resent_requests": len(evidence.requests) - len(first_seen),
        "aborted_ledger_records": evidence.aborted_records,
    }


def _lost(given: set[tuple[str, str, str]], event_of: dict[str, str], evidence: Evidence) -> int:
    """Answers that are not in the ledger exactly once, or not in the export."""
    votes = (entry for entry in evidence.ledger if entry["type"] == "voted")
    recorded = Counter((vote["request_id"], vote["labeller"], vote["label"]) for vote in votes)
    exported = Counter(
        (row["id"], *answer)
        for row in evidence.exported
        if row["views"]
        for answer in row["answers"]
    )
    lost = 0
    for request_id, labeller, label in given:
        exported[vote := (event_of[request_id], labeller, label)] -= 1
        lost += recorded[request_id, labeller, label] != 1 or exported[vote] < 0
    return lost


def _overspent(times: list[float], visible: set[str], evidence: Evidence, limits: Limits) -> int:
    """The worst excess over a limit at any moment, or else the requests that nobody paid for."""
    paid = {entry["request_id"] for entry in evidence.ledger if entry["type"] == "requested"}
    excess = [len(visible - paid)]
    for count, at in enumerate(times, 1):
        excess.append(count - math.floor(limits.share * bisect_right(evidence.event_times, at)))
        in_window = bisect_left(times, at + limits.seconds) - (count - 1)
        excess.append(in_window - limits.requests)
    return max(excess)


def _bought_twice(requests: list[Json]) -> int:
    ids = defaultdict(set)
    for request in requests:
        ids[request["event_id"], request["round"]].add(request["request_id"])
    return sum(len(found) - 1 for found in ids.values())
