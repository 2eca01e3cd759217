"""Carry requests to Label Studio, and answers back.

Every change to a task goes through `_reconcile`, which may be cut short anywhere and run again:

1. Create the task, unless a look-up finds it.
2. Save who fills which request, and how many more people should see the task. After this, an
   annotation can never be sent as the answer to another request.
3. Send the labels that are new or edited. Sending one twice changes nothing.
4. Save that they were sent.
"""

import time
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from threading import Event
from typing import Any

from streamal.labellers.desk import Desk, keep_going
from streamal.labellers.label_studio import tasks
from streamal.labellers.label_studio.client import PAGE_SIZE, LabelStudio, RefusedError, Task
from streamal.labellers.wording import as_text
from streamal.messages import Answer, Request
from streamal.service import log
from streamal.service.web import UnavailableError
from streamal.settings import Settings

# A change may become visible some time after the moment that it is stamped with.
_SETTLING = timedelta(seconds=30)
_RECHECK_SECONDS = 600.0  # finds open requests whose task somebody has deleted
_NEVER = datetime(2000, 1, 1, tzinfo=UTC)


def run_bridge(settings: Settings, studio: LabelStudio, poll_seconds: float, stop: Event) -> None:
    """Run until `stop` is set. A second bridge to the same server stands by."""
    with Desk(settings) as desk:
        bridge = Bridge(desk, studio, settings.name)

        def step() -> None:
            bridge.step(stop)
            stop.wait(poll_seconds)

        try:
            keep_going(step, stop)
        finally:
            desk.release([bridge.lease])


class _Interrupted(Exception):  # noqa: N818
    """We were told to stop, or another bridge holds the lease."""


class Bridge:
    """What it holds in memory only saves calls; the tasks and the topics are the truth."""

    lease = "bridge/label-studio"

    def __init__(self, desk: Desk, studio: LabelStudio, service: str) -> None:
        self._desk = desk
        self._studio = studio
        self._service = service
        self._stop = Event()
        self._standing_by = False
        self._project = 0

    def step(self, stop: Event) -> None:
        """One round in both directions."""
        self._stop = stop
        try:
            self._stay_in_charge()
            if not self._project:
                self._begin()
            self._carry_answers()
            self._carry_requests()
            self._read_backlog()
        except _Interrupted:
            self._project = 0
        except RefusedError as error:
            self._project = 0  # it may have been deleted
            raise UnavailableError(str(error)) from None

    def _stay_in_charge(self) -> None:
        self._desk.refresh()
        if self._stop.is_set():
            raise _Interrupted
        was_standing_by, self._standing_by = self._standing_by, not self._desk.hold(self.lease)
        if self._standing_by:
            if not was_standing_by:
                log.info("bridge_standing_by", detail="another bridge is, or just was, running")
            raise _Interrupted

    def _begin(self) -> None:
        project = self._studio.find_project(tasks.project_marker(self._service))
        project = project or self._studio.create_project(tasks.project_for(self._service))
        self._newest = self._studio.last_change(project) or _NEVER
        self._newest_seen_at = self._rechecked_at = time.monotonic()
        self._settled = False
        self._offered: dict[str, list[Request]] = {}
        self._backlog: int | None = 0  # old tasks below this id are unread; 0 stands for all
        self._project = project
        log.info("bridge_started", project=f"{self._studio.url}/projects/{project}")

    def _carry_answers(self) -> None:
        started = time.monotonic()
        newest = self._studio.last_change(self._project) or _NEVER
        if newest == self._newest and self._settled:
            return
        since = self._newest if self._settled else self._newest - _SETTLING
        below: int | None = 0
        while below is not None:
            below = self._read_page(since, below)
        if newest != self._newest:
            self._newest, self._newest_seen_at = newest, time.monotonic()
        self._settled = started - self._newest_seen_at > _SETTLING.total_seconds()

    def _read_backlog(self) -> None:
        """Find what was annotated while no bridge ran, a page a round so that new work goes on."""
        if self._backlog is not None:
            self._backlog = self._read_page(None, self._backlog)

    def _read_page(self, since: datetime | None, below: int) -> int | None:
        self._stay_in_charge()
        page = self._studio.changed_tasks(self._project, since, below)
        waiting = self._waiting()
        for task in page:
            if notes := tasks.read_notes(task):
                news, changes = self._plan(task, notes, waiting.get(notes.event_id, []))
                if news or changes:
                    self._sync(notes.event_id)
        return page[-1].id if len(page) == PAGE_SIZE else None

    def _carry_requests(self) -> None:
        waiting = self._waiting()
        if time.monotonic() - self._rechecked_at > _RECHECK_SECONDS:
            self._offered = {event_id: [] for event_id in self._offered}
            self._rechecked_at = time.monotonic()
        for event_id in list(self._offered | waiting):
            if self._offered.get(event_id) != waiting.get(event_id):
                self._sync(event_id)

    def _waiting(self) -> dict[str, list[Request]]:
        by_event = defaultdict(list)
        for request in self._desk.requests.waiting(time.time()):
            by_event[request.event_id].append(request)
        return dict(by_event)

    def _sync(self, event_id: str) -> None:
        self._stay_in_charge()
        requests = self._waiting().get(event_id, [])
        found = self._find(event_id)
        try:
            if requests and not found:
                self._stay_in_charge()
                self._studio.create_task(self._project, tasks.new_task(requests[0]))
                found = self._find(event_id) if len(requests) > 1 else []
            # An import that timed out may have landed after all. Only the first stays on offer.
            for number, (task, notes) in enumerate(found):
                self._reconcile(task, notes, [] if number else requests)
        except RefusedError as error:  # one odd event must not hold up the rest
            log.warning("task_refused", event_id=event_id, detail=str(error))
        self._offered.pop(event_id, None)
        if requests:
            self._offered[event_id] = requests

    def _find(self, event_id: str) -> list[tuple[Task, tasks.Notes]]:
        found = self._studio.tasks_of(self._project, as_text(event_id))
        ours = ((task, tasks.read_notes(task)) for task in found)
        return [(task, notes) for task, notes in ours if notes and notes.event_id == event_id]

    def _plan(
        self, task: Task, notes: tasks.Notes, requests: list[Request]
    ) -> tuple[list[tuple[tasks.Slot, str | None]], dict[str, Any]]:
        """The labels to send, and the task's fields to change first."""
        before = notes.meta()
        is_answered = self._desk.requests.is_answered  # elsewhere, if the slot is still free
        notes.slots = [s for s in notes.slots if s.user or not is_answered(s.request_id or "")]
        count = len(notes.slots)
        tasks.add_requests(notes, requests)
        changes: dict[str, Any] = {}
        if len(notes.slots) > count:
            changes["data"] = tasks.task_data(requests[-1])  # the classes may have changed
        wanted = {request.request_id for request in requests}
        news = tasks.fill_slots(notes, task, wanted, self._studio.email)
        offer = tasks.availability(notes, task, wanted)
        if offer != {"overlap": task.overlap, "is_labeled": task.is_labeled}:
            changes |= offer
        if notes.meta() != before:
            changes["meta"] = (task.meta or {}) | notes.meta()
        return news, changes

    def _reconcile(self, task: Task, notes: tasks.Notes, requests: list[Request]) -> None:
        news, changes = self._plan(task, notes, requests)
        if changes:
            self._studio.update_task(task.id, changes)
        for slot, label in news:
            if slot.request_id:
                self._desk.send(Answer(label, slot.request_id, slot.labeller), notes.event_id)
            elif label is not None or slot.sent:
                self._desk.send(Answer(label, None, slot.labeller, notes.event_id), notes.event_id)
            slot.sent = label
        if news:
            self._studio.update_task(task.id, {"meta": (task.meta or {}) | notes.meta()})
