"""One person's run through the open requests, apart from how it is drawn."""

import time
from collections import deque
from collections.abc import Callable
from queue import Empty, SimpleQueue
from typing import Literal, NamedTuple

from streamal.labellers.desk import Desk
from streamal.messages import Request
from streamal.service.clients import BrokerError

MAX_UNDO = 100
# Somebody who has left their terminal must not keep a request from the others.
IDLE_SECONDS = 600.0

_RETRYING = "Trying again: "


class Screen(NamedTuple):
    """What there is to show."""

    turn: int = 0  # changes whenever the request does
    request: Request | None = None
    note: str = ""
    answered: int = 0
    waiting: int = 0


class Action(NamedTuple):
    """A key press, with the turn that the person was looking at."""

    kind: Literal["answer", "undo", "forward", "quit"]
    turn: int = 0
    label: str | None = None  # None skips


class Session:
    """Runs in a thread of its own, so that a slow broker never freezes the keyboard."""

    def __init__(self, desk: Desk, labeller: str) -> None:
        self.labeller = labeller
        self.screen = Screen()
        self.actions: SimpleQueue[Action] = SimpleQueue()
        self._desk = desk
        self._fresh: Request | None = None
        self._history: deque[tuple[Request, str | None]] = deque(maxlen=MAX_UNDO)
        self._steps_back = 0
        self._active_at = time.monotonic()

    def run(self, redraw: Callable[[], None]) -> None:
        """Serve actions until one says to quit. An answer is kept until Kafka has it."""
        action: Action | None = None
        while action is None or action.kind != "quit":
            before = self.screen
            try:
                if action and action.turn == self.screen.turn:
                    self._act(action)
                action = None
                self._look_around()
                if self.screen.note.startswith(_RETRYING):
                    self._show("")
            except BrokerError as error:
                self.screen = self.screen._replace(note=f"{_RETRYING}{error}")
                time.sleep(1)
            if self.screen != before:
                redraw()
            action = action or self._next_action()
        self._desk.release([self._fresh.request_id] if self._fresh else [])

    def _next_action(self) -> Action | None:
        try:
            action = self.actions.get(timeout=0.25)
        except Empty:
            return None
        self._active_at = time.monotonic()
        return action

    def _act(self, action: Action) -> None:
        if action.kind == "undo":
            if self._steps_back == len(self._history):
                self._show("There is nothing to undo.")
            else:
                self._steps_back += 1
                said = self._history[-self._steps_back][1] or "skip"
                self._show(f'You chose "{said}". Choose again, or press Esc to keep it.')
        elif action.kind == "forward":
            if self._steps_back:
                self._steps_back = 0
                self._show("")
        elif request := self.screen.request:
            self._answer(request, action.label)

    def _answer(self, request: Request, label: str | None) -> None:
        self._desk.answer(request, label, self.labeller)
        if self._steps_back:
            self._history[-self._steps_back] = (request, label)
            self._steps_back = 0
        else:
            self._history.append((request, label))
            self._fresh = None
            self.screen = self.screen._replace(answered=self.screen.answered + 1)
        self._show("Skipped." if label is None else f'Sent "{label}".')

    def _look_around(self) -> None:
        self._desk.refresh()
        if self._fresh is None:
            if taken := self._desk.take(self.labeller, 1):
                self._fresh = taken[0]
                self._active_at = time.monotonic()
                if not self._steps_back:
                    self._show(self.screen.note)
        elif time.monotonic() - self._active_at < IDLE_SECONDS:
            self._desk.renew([self._fresh.request_id])
        waiting = sum(1 for _ in self._desk.requests.waiting(time.time(), self.labeller))
        self.screen = self.screen._replace(waiting=waiting)

    def _show(self, note: str) -> None:
        request = self._history[-self._steps_back][0] if self._steps_back else self._fresh
        turn = self.screen.turn + (request is not self.screen.request)
        self.screen = self.screen._replace(turn=turn, request=request, note=note)
