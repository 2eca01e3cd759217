"""The parts of the manual that are written from the code: `python -m tests.docs.reference`."""

import json
import re

import msgspec
from pydantic_core import PydanticUndefined

from streamal import messages
from streamal.settings.loading import known_keys
from streamal.settings.schema import Settings
from tests.programs import ROOT

DOCS = ROOT / "docs"
MESSAGES = {
    "request": messages.Request,
    "answer": messages.Answer,
    "prediction": messages.Prediction,
    "label": messages.SettledLabel,
}
VIEW = {"type": ["string", "array", "object", "number", "boolean", "null"]}
EVENT = {
    "title": "Event",
    "description": "An event that brings its own views. With [views], any JSON object is an event.",
    "type": "object",
    "properties": {
        "id": {"type": ["string", "number", "boolean", "null"]},
        "views": {"type": "object", "minProperties": 1, "additionalProperties": VIEW},
    },
    "required": ["views"],
}


def settings_table():
    rows = ["| Setting | Default | Meaning |", "|---|---|---|"]
    for *table, name in known_keys():
        owner = type(Settings.model_fields[table[0]].default) if table else Settings
        field = owner.model_fields[name]
        choices = getattr(field.annotation, "__args__", ())
        names = ", ".join(f"`{choice}`" for choice in choices if isinstance(choice, str))
        meaning = f"{field.description} One of {names}." if names else field.description
        rows.append(f"| `{'.'.join([*table, name])}` | {_default(field.default)} | {meaning} |")
    return "\n".join(rows) + "\n"


def _default(value):
    if value is PydanticUndefined:
        return "required"
    return "" if value in (None, (), {}) else f"`{json.dumps(value)}`"


def pages():
    """What each generated file should hold."""
    schemas = {"event": EVENT} | {name: msgspec.json.schema(t) for name, t in MESSAGES.items()}
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    wanted = {
        DOCS / "schemas" / f"{name}.json": json.dumps(dialect | schema, indent=2) + "\n"
        for name, schema in schemas.items()
    }
    page = DOCS / "settings.md"
    table = re.compile(r"^\| Setting \| Default \|.*\n(\|.*\n)*", re.MULTILINE)
    return wanted | {page: table.sub(lambda _: settings_table(), page.read_text())}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text)
