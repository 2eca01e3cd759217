"""What the fields of some sample events look like, and which of them look wrong."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from streamal.records import Event
from streamal.settings import Settings
from streamal.settings.values import as_name, fold_name, split_field

MIN_EVENTS = 20  # fewer say nothing about a field's values
MAX_FIELDS = 5000

_LABEL_WORDS = {"label", "labels", "target", "class", "truth", "verdict", "y"}
_ID_WORDS = {"id", "uuid", "guid", "key", "timestamp", "ts", "at"}
_CODE = re.compile(r"(?=.*\d)[\w.:+@-]+( [\d:.]+)?", re.ASCII)  # an id, a hash or a time


@dataclass
class Field:
    """One field of one view, or of what labellers are shown."""

    path: str
    values: list[Any] = field(default_factory=list)
    ids: list[str] = field(default_factory=list)  # of the events that the values are from

    @property
    def distinct(self) -> set[str]:
        return {json.dumps(value) for value in self.values}

    @property
    def kind(self) -> str:
        """The commonest JSON type."""
        names = {bool: "boolean", str: "string", list: "array"}
        kinds = Counter(names.get(type(value), "number") for value in self.values)
        return kinds.most_common(1)[0][0]

    @property
    def last_word(self) -> str:
        words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+|\d+", self.path.rpartition(".")[2])
        return words[-1].lower() if words else ""


def fields_by_view(events: Sequence[Event]) -> dict[str, list[Field]]:
    """Each view's fields, in the order in which they first appear."""
    names = dict.fromkeys(name for event in events for name in event.views)
    return {name: _gather([(e.id, e.views.get(name)) for e in events]) for name in names}


def worries(events: Sequence[Event], settings: Settings) -> Iterator[str]:
    """What would make the model worse than it need be, or its audit too good."""
    views = fields_by_view(events)
    yield from _missing(events, settings)
    for view, fields in views.items():
        for one in fields:
            if reason := _fault(one, settings):
                yield f"{repr(one.path) if one.path else 'the whole'} in view {view!r} {reason}"
    in_views = [{one.path for one in fields} for fields in views.values()]
    for one in _gather([(event.id, event.shown) for event in events]):
        if _is_label(one, settings) and not any(one.path in paths for paths in in_views):
            yield f"the shown field {one.path!r} looks like the label, which would steer labellers"
    if settings.views and len(views) == 2 and (both := sorted(in_views[0] & in_views[1])):
        yield f"{both[0]!r} is in both views, so they will err together; keep it in one"
    if len(views) != 2:
        yield f"the events have the views {list(views)[:5]}, and the method needs exactly two"
    if (different := len({event.id for event in events})) < 0.9 * len(events):
        yield (
            f"{len(events)} events have only {different} different ids, and an id is asked about "
            "once; set id_field to a field that is unique"
        )


def _gather(contents: list[tuple[str, Any]]) -> list[Field]:
    fields: dict[str, Field] = {}
    for event_id, content in contents:
        for path, value in _leaves(content, ""):
            if path in fields or len(fields) < MAX_FIELDS:
                one = fields.get(path) or fields.setdefault(path, Field(path))
                one.values.append(value)
                one.ids.append(event_id)
    return list(fields.values())


def _leaves(value: Any, path: str) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _leaves(item, f"{path}.{key}" if path else key)
    elif value is not None:
        yield path, value


def _missing(events: Sequence[Event], settings: Settings) -> Iterator[str]:
    seen = defaultdict[str | None, set[str]](set)
    for event in events:
        seen[None].update(event.shown or ())
        for name, view in event.views.items():
            seen[name].update(view if isinstance(view, dict) else ())
    for view_name, paths in [*settings.views.items(), (None, settings.show_fields)]:
        for path, _ in map(split_field, paths):
            if path not in seen[view_name]:
                where = f"view {view_name!r}" if view_name else "show_fields"
                yield f"{path!r} in {where} is in none of the {len(events)} events; is it misspelt?"


def _fault(one: Field, settings: Settings) -> str | None:
    if _is_label(one, settings):
        return "looks like the label: the model would only copy it; take it out"
    if len(one.values) < MIN_EVENTS:
        return None
    if _is_id(one, settings):
        return "looks like an id or a time, which says nothing about the next event; take it out"
    if settings.views and len(one.distinct) == 1:
        return "always has the same value"
    return None


def _is_label(one: Field, settings: Settings) -> bool:
    if one.kind == "array":
        return False
    values = {fold_name(str(as_name(value))) for value in one.values}
    classes = set(map(fold_name, settings.classes))
    if one.last_word in _LABEL_WORDS and len(values) <= len(classes):
        return one.last_word != "y" or values <= classes
    # Any flag or count has the values of classes that are named 0 and 1, or yes and no.
    telling = not all(
        name.isdecimal() or name in ("true", "false", "yes", "no") for name in classes
    )
    return telling and values <= classes


def _is_id(one: Field, settings: Settings) -> bool:
    if len(one.distinct) < max(MIN_EVENTS, 0.95 * len(set(one.ids))) or one.kind in (
        "array",
        "boolean",
    ):
        return False
    if one.last_word in _ID_WORDS or list(map(as_name, one.values)) == one.ids:
        return True
    if all(isinstance(value, str) for value in one.values):
        is_text = settings.field_types.get(one.path) == "text"
        return not is_text and all(_CODE.fullmatch(value[:200]) for value in one.values)
    numbers = [value for value in one.values if isinstance(value, int | float)]
    return sum(a < b for a, b in pairwise(numbers)) > 0.85 * len(one.values)  # a counter
