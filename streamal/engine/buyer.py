"""The only place where money is spent."""

import hashlib
import math
from itertools import islice

from streamal.audit.outputs import Plan
from streamal.engine.desk import Desk
from streamal.engine.ledger import Drawn, Requested, Stopped
from streamal.messages import Reason
from streamal.query.budget import Budget, Usage
from streamal.records import Kept

# A backlog can free a whole budget at once. So the queue starts short, which lets quick
# labellers' answers steer the next picks, and grows with the labels and with any silence.
FIRST_QUEUE = 16
QUEUE_PER_LABEL = 0.25
QUEUE_PER_SILENT_SECOND = 10
MAX_AUDIT_CREDIT = 64.0


class Buyer:
    """Shares what the budget allows between the audit, repeats and new events."""

    def __init__(self, desk: Desk, now: float) -> None:
        self._desk, self._book, self._settings = desk, desk.book, desk.settings
        self.budget = Budget(desk.settings.budget, desk.book.banked, desk.book.banked_at or now)
        self.answered_at = now
        self._audit_credit = 0.0  # the requests that the audit's share has earned
        self._share = 0.0
        self._pending: dict[str, Kept] = {}
        self._held_back = len(self._book.pending) >= self._settings.max_pending

    @property
    def usage(self) -> Usage:
        """The record of spend, as the budget reads it."""
        book, since = self._book, self._book.share_since
        events, spent = book.events - since.events, book.spent - since.spent
        return Usage(book.spent, len(book.unpublished), book.sent_at, events, spent)

    @property
    def left(self) -> float:
        """What remains of the total, less the strategy's reserve."""
        total = self._settings.budget.total
        return math.inf if total is None else total - self._desk.strategy.reserve - self._book.spent

    # What a strategy may know of its requests.

    @property
    def waiting(self) -> bool:
        return bool(self._book.pending)

    @property
    def exhausted(self) -> bool:
        return self.left <= 0

    def is_open(self, event_id: str) -> bool:
        verdict = self._desk.jury.verdict(event_id)
        unsettled = verdict is not None and not verdict.settled and not self.exhausted
        return unsettled or self._book.cases[event_id].awaited > 0

    def label(self, event_id: str) -> int | None:
        verdict = self._desk.jury.verdict(event_id)
        return verdict.label if verdict else None

    def buy(self, now: float) -> None:
        """Make the requests that are due."""
        book, desk = self._book, self._desk
        self.budget.accrue(self.usage, now, held_back=self._held_back)
        plan = self._plan(now)
        limit = book.spent + self._room(plan, now)
        if book.spent < limit and not desk.strategy.testing:
            self._audit(limit, now)
            if not plan.stop:
                self._repeat(limit, now)
        if book.spent < limit and not plan.stop:
            self._train(limit, now)
        self._held_back = len(book.pending) >= self._settings.max_pending

    def _plan(self, now: float) -> Plan:
        desk, stopped = self._desk, self._book.stopped
        plan = desk.auditor.plan(len(desk.taught), stopped is not None, self._book.spent)
        if plan.stop != stopped:
            desk.record(Stopped(now, plan.stop))
            desk.notice("training_stopped" if plan.stop else "training_resumed", reason=plan.stop)
        self._share = plan.audit_share
        if plan.audit_share == 1:
            self._audit_credit = max(self._audit_credit, 1.0)
        return plan

    def _room(self, plan: Plan, now: float) -> int:
        book = self._book
        if book.paused or self._desk.strategy.finished:
            return 0
        silence = max(0.0, now - self.answered_at)
        patience = QUEUE_PER_LABEL * len(self._desk.taught) + QUEUE_PER_SILENT_SECOND * silence
        queue = min(self._settings.max_pending, FIRST_QUEUE + patience)
        rooms = [self.budget.allowed(self.usage, now), self.left, queue - len(book.pending)]
        if plan.stop:
            since = book.stopped_since
            earned = self.budget.earned(now - since.at, book.events - since.events)
            rooms.append(plan.pace * earned - (book.spent - since.spent))
        return max(0, int(min(rooms)))

    def _audit(self, limit: int, now: float) -> None:
        book, desk = self._book, self._desk
        for event_id in list(desk.seconds)[: limit - book.spent]:
            self._request_again(event_id, now)
        while book.spent < limit and self._audit_credit >= 1:
            drawn = desk.auditor.draw(desk.jury.has_second_labeller)
            if drawn is None:
                self._audit_credit = 1.0
                break
            event, draw = drawn
            desk.record(Drawn(now, event.id, draw))
            if not book.cases[event.id].asked:
                self._first_request(event, "audit", now)
                self._audit_credit -= 1 + draw.paired  # a second answer is promised now
        desk.hear()

    def _repeat(self, limit: int, now: float) -> None:
        book, desk = self._book, self._desk
        for event_id in desk.jury.repeats(limit - book.spent) if book.spent < limit else []:
            self._request_again(event_id, now)
        # Every other request at most, so that learning from new events goes on.
        wanted = (limit - book.spent + book.spent % 2) // 2
        idle = (key for key in book.set_aside if not book.cases[key].awaited)
        for event_id in list(islice(idle, wanted)):
            self._request_again(event_id, now)

    def _train(self, limit: int, now: float) -> None:
        book, desk = self._book, self._desk
        picks = desk.strategy.choose(limit - book.spent, desk.learner, self._awaited())
        for pick in picks:
            if book.spent < limit and pick.event.id not in book.cases:
                self._first_request(pick.event, pick.reason, now, pick.stage)
            desk.learner.take(pick.event.id)
        if book.spent < limit and not desk.strategy.testing and not desk.learner.pool().events:
            desk.hear()
            for event_id in desk.jury.repeats(limit - book.spent, spare=True):
                self._request_again(event_id, now)

    def _awaited(self) -> list[Kept]:
        book, desk, known = self._book, self._desk, self._pending
        ids = (book.requests[request_id].event_id for request_id in book.pending)
        self._pending = {i: known.get(i) or desk.example(i) for i in ids if desk.has_example(i)}
        return list(self._pending.values())

    def _first_request(self, event: Kept, reason: Reason, now: float, stage: int = 0) -> None:
        self._desk.store(event)
        self._request(event.id, reason, (), now, stage)

    def _request_again(self, event_id: str, now: float) -> None:
        desk = self._desk
        # The examples topic may have lost it, or the settings may no longer allow its fields.
        if not (desk.has_example(event_id) and desk.fields.to_ask(desk.example(event_id))):
            desk.jury.close(event_id)
            desk.seconds.pop(event_id, None)
            self._book.set_aside.pop(event_id, None)
            return
        self._request(event_id, "repeat", desk.jury.exclude(event_id), now)

    def _request(
        self, event_id: str, reason: Reason, exclude: tuple[str, ...], now: float, stage: int = 0
    ) -> None:
        case, settings = self._book.cases.get(event_id), self._settings
        round_ = 1 + (case.asked if case else 0)
        # The id follows from the event and the round, so one purchase can never have two.
        seed = f"{self._book.ledger_id}/{round_}/{event_id}".encode()
        request_id = hashlib.blake2b(seed, digest_size=12).hexdigest()
        expires_at, cost = now + settings.request_ttl, settings.cost_per_answer
        self._desk.record(
            Requested(now, request_id, event_id, reason, round_, expires_at, cost, exclude, stage)
        )
        self.budget.charge()
        self._audit_credit = min(MAX_AUDIT_CREDIT, self._audit_credit + self._share)
        if self._book.spent == settings.budget.total:
            self._desk.notice("budget_spent", "warning", requests=self._book.spent)
