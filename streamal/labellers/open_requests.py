"""Which requests still want an answer, and who is working on them. No I/O and no clock."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache

from msgspec import Struct

from streamal.engine.answers import ClassNames, labeller_name
from streamal.errors import RecordError
from streamal.messages import Answer, Request, Scalar

LEASE_SECONDS = 30.0
# An answer may be read before its request, since they are on different topics.
_ORPHAN_SECONDS = 3600.0

_class_names = lru_cache(4)(ClassNames)


def match_class(request: Request, label: object) -> str | None:
    """The class that the trainer would take `label` for, if any."""
    with suppress(RecordError):
        return _class_names(request.classes).match(label) if isinstance(label, Scalar) else None
    return None


@dataclass(slots=True)
class _Answered:
    keep_until: float
    answers: list[tuple[str | None, object]] = field(default_factory=list)
    event_id: str | None = None  # known once the request has been read


class OpenRequests:
    """The fold of the requests and answers topics, in any order and with any repetition.

    It holds the content of open requests alone, and an answered one's id until it expires.
    """

    def __init__(self) -> None:
        self._open: dict[str, Request] = {}
        self._answered: dict[str, _Answered] = {}
        self._voters: dict[str, set[str | None]] = {}

    def see_request(self, request: Request, now: float) -> None:
        """Take in a record of the requests topic."""
        if request.expires_at.timestamp() > now:
            self._open[request.request_id] = request
            self._close_if_answered(request)

    def see_answer(self, answer: Answer, now: float) -> None:
        """Take in a record of the answers topic."""
        if answer.request_id is None:
            return
        known = self._answered.setdefault(answer.request_id, _Answered(now + _ORPHAN_SECONDS))
        if known.event_id is None:
            known.answers.append((labeller_name(answer.labeller), answer.label))
        if request := self._open.get(answer.request_id):
            self._close_if_answered(request)

    def is_answered(self, request_id: str) -> bool:
        """Whether a request that has not expired has a usable answer."""
        return request_id in self._answered and self._answered[request_id].event_id is not None

    def waiting(self, now: float, labeller: str | None = None) -> Iterator[Request]:
        """The open requests, oldest first; with `labeller`, those which that one may answer."""
        for request in sorted(self._open.values(), key=lambda request: request.expires_at):
            if request.expires_at.timestamp() > now and self._suits(request, labeller):
                yield request

    def prune(self, now: float) -> None:
        """Let go of what can no longer matter."""
        self._open = {request.request_id: request for request in self.waiting(now)}
        self._answered = {key: old for key, old in self._answered.items() if old.keep_until > now}
        events = {known.event_id for known in self._answered.values()}
        self._voters = {event: names for event, names in self._voters.items() if event in events}

    def _suits(self, request: Request, labeller: str | None) -> bool:
        if labeller is None or not request.exclude_labellers:
            return True
        # Two repeats may be open at once, and neither can name whoever answers the other.
        excluded = (*request.exclude_labellers, *self._voters.get(request.event_id, ()))
        return labeller not in excluded

    def _close_if_answered(self, request: Request) -> None:
        known = self._answered.get(request.request_id)
        if known is None:
            return
        # The trainer rejects an unknown class, which leaves the request open.
        for labeller, label in known.answers:
            if label is None or match_class(request, label):
                known.event_id, known.keep_until = request.event_id, request.expires_at.timestamp()
                self._voters.setdefault(request.event_id, set()).add(labeller)
        known.answers.clear()
        if known.event_id is not None:
            del self._open[request.request_id]


class Claim(Struct, frozen=True, omit_defaults=True):
    """A record of the claims topic: take, renew or release the lease on a key."""

    key: str
    holder: str
    release: bool = False


class Leases:
    """The fold of the claims topic. It goes by the broker's timestamps, so all readers agree."""

    def __init__(self) -> None:
        self._leases: dict[str, tuple[str, float]] = {}
        self._latest = 0.0

    def see(self, claim: Claim, at: float) -> None:
        """Take in a claim, which has no effect while somebody else holds the lease."""
        at = self._latest = max(at, self._latest)
        if self.holder(claim.key, at) in (None, claim.holder):
            self._leases[claim.key] = (claim.holder, 0 if claim.release else at + LEASE_SECONDS)

    def holder(self, key: str, now: float) -> str | None:
        """Who holds the lease on `key`."""
        holder, until = self._leases.get(key, (None, now))
        return holder if until > now else None

    def last_holder(self, key: str) -> str | None:
        """Who held the lease when the last claim was made, whatever our own clock says."""
        return self.holder(key, self._latest)

    def prune(self) -> None:
        """Let go of leases that have run out."""
        self._leases = {key: held for key, held in self._leases.items() if held[1] > self._latest}
