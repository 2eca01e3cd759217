"""One form for the same content, whatever the format of its file.

It has sorted keys, no nulls or empty texts, composed accents, and no spaces round a text.
"""

import unicodedata
from typing import Any

from streamal.records import Event

_NUMBER_TYPES = frozenset({int, float, bool})


def tidy_event(event: Event, is_mapped: bool) -> Event:
    """Change an event in place, and return it."""
    # The settings give mapped fields an order, and labellers should see them in it.
    views = {name: _tidy(view, sort=not is_mapped) for name, view in sorted(event.views.items())}
    event.views = {name: view for name, view in views.items() if view}
    event.shown = event.shown and _tidy(event.shown, sort=False)
    return event


def _tidy(value: Any, *, sort: bool = True) -> Any:
    if isinstance(value, str):
        return tidy_text(value)
    if not isinstance(value, dict):
        return value
    tidy = {key: value[key] for key in sorted(value)} if sort else value
    if _NUMBER_TYPES.issuperset(map(type, tidy.values())):
        return tidy
    items = ((key, _tidy(item)) for key, item in tidy.items())
    return {key: item for key, item in items if item not in (None, "", {})}


def tidy_text(text: str) -> str:
    """A label's or a field's text."""
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return unicodedata.normalize("NFC", text.strip())


def whole_numbers(value: Any) -> Any:
    """Spell 2.0 as 2 throughout a JSON value, since formats differ in that."""
    if isinstance(value, dict):
        return {key: whole_numbers(item) for key, item in value.items()}
    if isinstance(value, list):
        return [whole_numbers(item) for item in value]
    is_whole = isinstance(value, float) and value.is_integer() and abs(value) < 2**53
    return int(value) if is_whole else value
