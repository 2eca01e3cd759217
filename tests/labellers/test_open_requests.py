import time

from hypothesis import given, settings
from hypothesis import strategies as st

from streamal.labellers.open_requests import LEASE_SECONDS, Claim, Leases, OpenRequests
from streamal.messages import Answer
from tests.labellers.exchange import request

RECORDS = [
    *map(request, (1, 1, 2, 2, 3, 4, 5)),
    request(6, seconds=-3600),
    Answer("Keep ", "r1"),
    Answer("no such class", "r1"),
    Answer(None, "r3", "ann"),
    Answer("no such class", "r4"),
    Answer(request_id="r5"),
    Answer("keep", event_id="e2"),
]


def fold(records, now):
    requests = OpenRequests()
    for record in records:
        (requests.see_answer if isinstance(record, Answer) else requests.see_request)(record, now)
        requests.prune(now)
    return requests


def ids(requests):
    return [one.request_id for one in requests]


@settings(derandomize=True, deadline=None, database=None)
@given(st.permutations(RECORDS))
def test_what_is_open_does_not_depend_on_the_order(records):
    now = RECORDS[0].expires_at.timestamp() - 1000
    assert ids(fold(records, now).waiting(now)) == ["r2", "r4", "r5"]


def test_one_person_gets_only_one_of_two_open_repeats():
    repeat, now = {"event_id": "e1", "exclude_labellers": ("ann",)}, time.time()
    requests = fold([request(2, **repeat), request(3, **repeat), Answer("keep", "r2", "bob")], now)
    offers = {who: ids(requests.waiting(now, who)) for who in ("ann", "bob", "cy")}
    assert offers == {"ann": [], "bob": [], "cy": ["r3"]}


def test_nothing_is_held_after_it_has_expired():
    requests = fold(RECORDS, time.time())
    requests.prune(time.time() + 86_400)
    assert not any(vars(requests).values())


def test_a_lease_goes_to_the_first_claim_until_it_ends():
    leases = Leases()
    for claim, at, holder in [
        (Claim("r1", "a"), 100, "a"),
        (Claim("r1", "b"), 101, "a"),
        (Claim("r1", "b", release=True), 102, "a"),
        (Claim("r1", "a"), 120, "a"),
        (Claim("r1", "b"), 119 + LEASE_SECONDS, "a"),
        (Claim("r1", "b"), 120 + LEASE_SECONDS, "b"),
        (Claim("r1", "b", release=True), 121 + LEASE_SECONDS, None),
    ]:
        leases.see(claim, at)
        leases.prune()
        assert leases.last_holder("r1") == holder
