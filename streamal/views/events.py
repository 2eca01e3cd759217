"""From a record to an Event: its id, its two views and what labellers may see. Nothing else."""

import hashlib
import math
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec

from streamal.errors import RecordError
from streamal.messages import Scalar
from streamal.records import Event, View
from streamal.settings import Settings
from streamal.settings.values import FieldType, as_name, split_field
from streamal.views.decoding import check_limits, decode, may_exceed_limits

MAX_NAME_LENGTH = 1024


class _Plain(msgspec.Struct, gc=False):
    """An event that brings its own views. Decoding skips every other field."""

    id: Scalar | None = None
    views: Any = None


_PLAIN = msgspec.json.Decoder(_Plain)
_OBJECT = msgspec.json.Decoder(dict[str, Any])
_VIEW_TYPES = frozenset({str, list, dict})


class EventReader:
    """Reads events as the settings describe them."""

    def __init__(self, settings: Settings) -> None:
        self.fields = {
            name: [split_field(field) for field in fields]
            for name, fields in settings.views.items()
        }
        self.id_field = settings.id_field
        self.show_fields = settings.show_fields
        self._renamed = settings.renamed_views
        self._is_plain = not (self.fields or self.id_field or self.show_fields or self._renamed)
        self.views: tuple[str, ...] = tuple(sorted(self.fields))
        self._expected = frozenset(self.views)

    def expect(self, names: Sequence[str]) -> None:
        """Refuse other views than a model's from now on.

        The reader never takes the names from an event: one odd record would shut out the rest.
        """
        if not self.fields:
            self.views = tuple(self.view_name(name) for name in names if name)
            self._expected = frozenset(self.views if len(self.views) == 2 else ())

    def read(self, raw: bytes | None, fallback_id: str) -> Event:
        """Read a JSON record, or raise RecordError."""
        if self._is_plain:
            plain = decode(raw, _PLAIN, "bad_event")
            event = Event(checked_id(plain.id, fallback_id), self._own_views(plain.views))
        else:
            event = self.pick(decode(raw, _OBJECT, "bad_event"), fallback_id)
        if raw and may_exceed_limits(raw):
            check_limits(event.views)
            check_limits(event.shown)
        return event

    def from_object(self, value: Any, fallback_id: str) -> Event:
        """Read a decoded row. It passes through JSON, so that the same rules and limits apply."""
        try:
            raw = msgspec.json.encode(value, enc_hook=_plain_value)
        except (TypeError, ValueError, RecursionError) as error:
            raise RecordError("bad_event", f"the event is not plain data: {error}") from None
        return self.read(raw, fallback_id)

    def view_name(self, given: str) -> str:
        """Today's name for a view that an event brings."""
        return self._renamed.get(given) or given

    def pick(self, record: dict[str, Any], fallback_id: str) -> Event:
        """Read a decoded record that is known to be within the limits."""
        given = lookup(record, self.id_field) if self.id_field else None
        event_id = checked_id(record.get("id") if given is None else given, fallback_id)
        views = self._mapped(record) if self.fields else self._own_views(record.get("views"))
        if not self.show_fields:
            return Event(event_id, views)
        either = {**views, **record}
        found = ((path, lookup(either, path)) for path in self.show_fields)
        return Event(event_id, views, {path: value for path, value in found if value is not None})

    def _mapped(self, record: dict[str, Any]) -> dict[str, View]:
        views: dict[str, View] = {}
        for name, fields in self.fields.items():
            view = {}
            for path, kind in fields:
                value = record[path] if path in record else lookup(record, path)
                if kind and value is not None:
                    value = _as_type(value, kind)
                if value is not None:
                    view[path] = value
            if view:
                views[name] = view
        if not views:
            raise RecordError("bad_event", "the event has none of the fields named in [views]")
        return views

    def _own_views(self, views: Any) -> dict[str, View]:
        if type(views) is not dict:
            raise RecordError(
                "bad_event", 'the event has no "views" object; map its fields with [views]'
            )
        usual = views and views.keys() == self._expected
        if usual and _VIEW_TYPES.issuperset(map(type, views.values())):
            return views
        present: dict[str, View] = {
            self.view_name(name): view if type(view) in _VIEW_TYPES else [view]
            for name, view in views.items()
            if view is not None
        }
        if not 1 <= len(present) <= 2:
            raise RecordError("bad_event", f"the event has {len(present)} views; give one or two")
        for name in present:
            if not 0 < len(name) <= MAX_NAME_LENGTH:
                raise RecordError("bad_event", "a view's name is empty or too long")
            if self._expected and name not in self._expected:
                raise RecordError(
                    "unknown_view",
                    f"the view {name[:40]!r} is not one of {list(self.views)}; "
                    "if it was renamed, say so in renamed_views",
                )
        return present


def readable(event: Event) -> dict[str, Any]:
    """What a labeller sees: the fields in `show_fields`, or else the views."""
    return event.views if event.shown is None else event.shown


def content_id(event: Event) -> str:
    """An id for an event that has none, so that sending it twice adds nothing."""
    return hashlib.blake2b(
        msgspec.json.encode(event.views, order="sorted"), digest_size=12
    ).hexdigest()


def lookup(record: Mapping[str, Any], path: str) -> Any:
    """The value at a dotted path, or None. Keys may hold dots, and a number indexes an array."""
    value: Any = record
    while isinstance(value, Mapping | list):
        if isinstance(value, Mapping) and path in value:
            return value[path]
        key, dot, path = path.partition(".")
        if isinstance(value, Mapping):
            value = value.get(key)
        else:
            value = value[int(key)] if key.isdecimal() and int(key) < len(value) else None
        if not dot:
            return value
    return None


def checked_id(given: Any, fallback_id: str) -> str:
    """The id that an event gives, or else the fallback."""
    name = given if type(given) is str else as_name(given)
    if name is None or name == "":
        name = fallback_id
    if type(name) is not str or len(name) > MAX_NAME_LENGTH:
        raise RecordError(
            "bad_event", f"an id is a number or text of at most {MAX_NAME_LENGTH} characters"
        )
    return name


def _as_type(value: Any, kind: FieldType) -> Any:
    if isinstance(value, list):
        return [None if isinstance(item, list) else _as_type(item, kind) for item in value]
    if kind != "number":
        return as_name(value)
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return number if math.isfinite(number) else None


def _plain_value(value: Any) -> Any:
    """Let notebooks pass numpy's arrays and numbers."""
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"it holds a {type(value).__name__}")
