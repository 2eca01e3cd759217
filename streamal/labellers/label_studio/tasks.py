"""How an event looks as a task, and what the task remembers for the bridge.

An event has one task however often it is asked about, since Label Studio offers a task to each
person once. Each request is a slot, which the next person to annotate the task fills.
"""

from collections.abc import Callable, Sequence
from typing import Any
from xml.sax.saxutils import quoteattr

import msgspec

from streamal.labellers.label_studio.client import Annotation, Task
from streamal.labellers.wording import as_text, describe
from streamal.messages import Request

FORMAT = 1

_MAX_TITLE = 50


class Slot(msgspec.Struct, omit_defaults=True):
    """One request, or with no id an annotation that nobody asked for."""

    request_id: str | None
    exclude: tuple[str, ...] = ()
    user: int | None = None
    labeller: str | None = None
    sent: str | msgspec.UnsetType | None = msgspec.UNSET  # None is a skip


class Notes(msgspec.Struct):
    """The bridge's state. It lives in the task's `meta`, so a restart needs nothing else."""

    format: int
    event_id: str
    classes: dict[str, str]  # by the text that people see
    slots: list[Slot]

    def meta(self) -> dict[str, str]:
        """As JSON in a string, which may hold characters that the server's database refuses."""
        return {"streamal": msgspec.json.encode(self).decode()}


def project_marker(service: str) -> str:
    """What the bridge knows its project by, so that people may rename it."""
    return f"idAttr={quoteattr(f'streamal:{service}')}"


def project_for(service: str) -> dict[str, Any]:
    """The project. Events and classes come with each task, so none is ever in its markup."""
    interface = (
        f"<View {project_marker(service)}>\n"
        '  <Text name="event" value="$event"/>\n'
        '  <Choices name="label" toName="event" value="$classes" required="true"/>\n'
        "</View>"
    )
    return {
        "title": f"streamal {service}"[:_MAX_TITLE],
        "label_config": interface,
        "enable_empty_annotation": False,
        "skip_queue": "IGNORE_SKIPPED",  # a skip is an answer; only streamal may ask again
    }


def new_task(request: Request) -> dict[str, Any]:
    """The task for an event's first request."""
    notes = Notes(FORMAT, request.event_id, {}, [])
    add_requests(notes, [request])
    return {"data": task_data(request), "meta": notes.meta()}


def task_data(request: Request) -> dict[str, Any]:
    """What the interface shows."""
    fields = [f"{name}: " + "\n".join(lines) for name, lines in describe(request.event)]
    return {
        "event": "\n\n".join(fields) or "(no fields to show)",
        "event_id": as_text(request.event_id),
        "classes": [{"value": shown} for shown in _shown_classes(request)],
    }


def read_notes(task: Task) -> Notes | None:
    """None for a task that is not the bridge's."""
    try:
        notes = msgspec.json.decode((task.meta or {})["streamal"], type=Notes)
    except (KeyError, TypeError, ValueError):
        return None
    return notes if notes.format <= FORMAT else None


def add_requests(notes: Notes, requests: Sequence[Request]) -> None:
    """Give each new request a slot."""
    known = {slot.request_id for slot in notes.slots}
    for request in requests:
        if request.request_id not in known:
            notes.slots.append(Slot(request.request_id, request.exclude_labellers))
            notes.classes |= _shown_classes(request)


def fill_slots(
    notes: Notes, task: Task, wanted: set[str], email: Callable[[int], str]
) -> list[tuple[Slot, str | None]]:
    """Give each annotator a slot, and return those whose latest label has not been sent."""
    latest: dict[int, str | None] = {}
    for annotation in sorted(task.annotations, key=lambda annotation: annotation.updated_at):
        if annotation.completed_by is not None:
            choice = _choice(annotation)
            latest[annotation.completed_by] = choice and notes.classes.get(choice, choice)
    news = []
    for user, label in latest.items():
        slot = next((slot for slot in notes.slots if slot.user == user), None)
        if slot is None:
            slot = _free_slot(notes, name := email(user), wanted)
            slot.user, slot.labeller = user, name
        if slot.sent != label:
            news.append((slot, label))
    return news


def availability(notes: Notes, task: Task, wanted: set[str]) -> dict[str, Any]:
    """The fields that make Label Studio offer the task once for each request still wanted."""
    free = sum(slot.user is None and slot.request_id in wanted for slot in notes.slots)
    people = len({annotation.completed_by for annotation in task.annotations})
    return {"overlap": people + free, "is_labeled": not free}


def _free_slot(notes: Notes, labeller: str, wanted: set[str]) -> Slot:
    free = [slot for slot in notes.slots if slot.user is None and labeller not in slot.exclude]
    if not free:
        notes.slots.append(Slot(None))
        return notes.slots[-1]
    return min(free, key=lambda slot: slot.request_id not in wanted)  # else it is a late answer


def _choice(annotation: Annotation) -> str | None:
    for part in [] if annotation.was_cancelled else annotation.result or []:
        match part:
            case {"from_name": "label", "value": {"choices": [str(choice), *_]}}:
                return choice
    return None


def _shown_classes(request: Request) -> dict[str, str]:
    # The page would replace "$name" in a choice with that field of the task.
    shown = [as_text(name).replace("$", "\N{FULLWIDTH DOLLAR SIGN}") for name in request.classes]
    if len(set(shown)) < len(shown):
        shown = [f"{number}. {name}" for number, name in enumerate(shown, 1)]
    return dict(zip(shown, request.classes, strict=True))
