"""A reader for events that have the same shape as an earlier one, at half the usual cost.

Building a dict is most of the work of reading an object of numbers, and a scorer drops nearly
every event. So such a view becomes a struct, which is written out as the same JSON.
"""

from collections.abc import Mapping
from typing import Any

import msgspec

from streamal.records import Event, Shaped, View
from streamal.views.decoding import MAX_VALUES
from streamal.views.events import MAX_NAME_LENGTH

MAX_KEYS = 256  # if the keys change their order, the time grows as the square of their number

_NUMBER = int | float | bool | None


class Shape:
    """Raises ValueError unless there are two views, each of text or of plain numbers."""

    def __init__(self, views: Mapping[str, View]) -> None:
        self._first, self._second = views
        both = _struct({name: _type_of(view) for name, view in views.items()})
        fields: list[Any] = [("views", both), ("id", str | int, "")]
        self._decode = msgspec.json.Decoder(msgspec.defstruct("Whole", fields, gc=False)).decode

    def read(self, raw: bytes) -> Event | None:
        """None for a record of another shape, or one that may pass a limit. An id may be ""."""
        if len(raw) > 2 * MAX_VALUES:
            return None
        try:
            whole: Any = self._decode(raw)
        except (msgspec.DecodeError, ValueError, RecursionError):
            return None
        if len(name := str(whole.id)) > MAX_NAME_LENGTH:
            return None
        return Event(name, {self._first: whole.views.f0, self._second: whole.views.f1})


def _type_of(view: View) -> Any:
    if isinstance(view, str):
        return str
    if isinstance(view, list) and all(isinstance(item, _NUMBER) for item in view):
        return list[_NUMBER]
    if (
        isinstance(view, dict)
        and len(view) <= MAX_KEYS
        and all(isinstance(item, _NUMBER) for item in view.values())
    ):
        return _struct(dict.fromkeys(view, _NUMBER))
    raise ValueError("the view has no simple shape")


def _struct(types: Mapping[str, Any]) -> Any:
    """msgspec raises ValueError at a key that JSON must escape."""
    keys = {f"f{index}": key for index, key in enumerate(types)}
    fields = [(name, types[key]) for name, key in keys.items()]
    return msgspec.defstruct("Fields", fields, bases=(Shaped,), rename=keys)
