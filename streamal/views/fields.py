"""A view of any shape as named numbers and named strings."""

from typing import Any, NamedTuple

WHOLE_VIEW = ""  # the path of a view that is itself text
LARGEST = 1e30  # leaves room for arithmetic; JSON's integers have no limit


class Fields(NamedTuple):
    """A view's leaves by dotted path. Nulls are left out; the strings of an array share a path."""

    numbers: dict[str, float]
    strings: list[tuple[str, str]]


def flatten(view: Any) -> Fields:
    """The leaves of a view. Booleans are numbers."""
    fields = Fields({}, [])
    if isinstance(view, str):
        fields.strings.append((WHOLE_VIEW, view))
    elif isinstance(view, dict | list):
        _descend(view, WHOLE_VIEW, fields)
    return fields


def _descend(node: dict[str, Any] | list[Any], path: str, fields: Fields) -> None:
    numbers, strings = fields
    prefix = path and f"{path}."
    named = isinstance(node, dict)
    for key, value in node.items() if isinstance(node, dict) else enumerate(node):
        if isinstance(value, (float, int)):
            if -LARGEST <= value <= LARGEST:
                numbers[f"{prefix}{key}"] = value
            elif value == value:
                numbers[f"{prefix}{key}"] = LARGEST if value > 0 else -LARGEST
        elif isinstance(value, str):
            strings.append((f"{prefix}{key}" if named else path, value))
        elif value is not None:
            _descend(value, f"{prefix}{key}", fields)
