"""An event as lines for a person to read."""

import json
import re
from collections.abc import Iterator
from typing import Any

MAX_SHOWN_CHARACTERS = 200_000

# Control codes, and the marks that reorder text. Joiners and wide spaces are part of writing.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def as_text(text: str) -> str:
    """One line in which every control code is spelt out."""
    return _UNSAFE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def describe(event: dict[str, Any]) -> list[tuple[str, list[str]]]:
    """Each field's dotted name and the lines of its value."""
    fields = []
    room = MAX_SHOWN_CHARACTERS
    for name, text in _flatten(event, ""):
        fields.append(
            (as_text(name), [as_text(line.expandtabs(4)) for line in _lines(text[:room])])
        )
        room -= len(name) + len(text)
        if room < 0:
            return [*fields, ("", ["(the rest is too long to show)"])]
    return fields


def _lines(text: str) -> list[str]:
    return text.replace("\r\n", "\n").split("\n")


def _flatten(fields: dict[str, Any], prefix: str) -> Iterator[tuple[str, str]]:
    for key, value in fields.items():
        if isinstance(value, dict) and value:
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            yield prefix + key, text
