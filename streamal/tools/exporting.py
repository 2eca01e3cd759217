"""Write a service's labelled events, with every vote, as JSON Lines or CSV."""

import codecs
import csv
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import IO, Any

import msgspec

from streamal.engine.book import Book
from streamal.engine.cases import Ballot
from streamal.engine.stored import decode_example
from streamal.records import Event
from streamal.settings import Settings

MAX_VIEW_COLUMNS = 2000  # a wider view, such as a sparse one, goes into one cell as JSON

_OWN_FIELDS = ("id", "label", "labeller", "answers", "votes")
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")
# Where a spreadsheet that splits at semicolons or tabs would start a cell, too.
_FORMULA = re.compile(r"""\A(?=\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r])
                          | (?<=[;\t\r\n])(?=[ "]*(=|[+\-@]\S))""", re.VERBOSE)  # fmt: skip


class Labels:
    """The events that have a vote. With `[views]`, their fields lie side by side as they came."""

    def __init__(self, book: Book, examples: Mapping[str, bytes], settings: Settings) -> None:
        self._book = book
        self._examples = examples
        self._flat = bool(settings.views)
        self._id_field = settings.id_field
        self.ids = [key for key, case in book.cases.items() if case.ballots and not case.erased]

    def write_json_lines(self, output: IO[bytes]) -> None:
        """In the form that `replay` and `import` read."""
        for event in self._events():
            case = self._book.cases[event.id]
            counted = [(b.labeller, b.label) for b in case.ballots if b.counted]
            head = {"id": event.id, "label": case.settled}
            tail = {"answers": counted, "votes": list(map(_vote, case.ballots))}
            if self._flat:
                fields = self._flat_fields(event)
            else:
                fields = _apart(event.shown or {}) | {"views": event.views}
            output.write(msgspec.json.encode(head | fields | tail) + b"\n")

    def write_csv(self, output: IO[bytes]) -> None:
        """One row for each event. No cell can be taken for a formula."""
        wide = set() if self._flat else self._wide_views()
        columns: dict[str, None] = {}
        for event in self._events():
            columns |= dict.fromkeys(self._cells(event, wide))
        # Without the mark, Excel reads UTF-8 as the machine's legacy encoding.
        writer = csv.writer(codecs.getwriter("utf-8-sig")(output))
        writer.writerow(map(safe_cell, ["id", "label", *columns, "votes"]))
        for event in self._events():
            case, cells = self._book.cases[event.id], self._cells(event, wide)
            votes = list(map(_vote, case.ballots))
            writer.writerow(
                map(safe_cell, [event.id, case.settled, *map(cells.get, columns), votes])
            )

    def _events(self) -> Iterator[Event]:
        for event_id in self.ids:
            if raw := self._examples.get(event_id):
                yield self._book.rename_views(decode_example(raw)).open()
            else:
                yield Event(event_id, {})

    def _flat_fields(self, event: Event) -> dict[str, Any]:
        fields: dict[str, Any] = {}
        if self._id_field not in (None, "id"):
            fields[str(self._id_field)] = event.id
        for name, view in event.views.items():
            fields |= view if isinstance(view, dict) else {name: view}
        return _apart(fields | (event.shown or {}))

    def _wide_views(self) -> set[str]:
        keys: dict[str, set[str]] = defaultdict(set)
        for event in self._events():
            for name, view in event.views.items():
                if isinstance(view, dict) and len(keys[name]) <= MAX_VIEW_COLUMNS:
                    keys[name].update(view)
        return {name for name, found in keys.items() if len(found) > MAX_VIEW_COLUMNS}

    def _cells(self, event: Event, wide: set[str]) -> dict[str, Any]:
        if self._flat:
            return self._flat_fields(event)
        cells: dict[str, Any] = {}
        for name, view in event.views.items():
            if isinstance(view, dict) and name not in wide:
                cells |= {f"{name}.{key}": value for key, value in view.items()}
            else:
                cells[name] = view
        return _apart(cells | (event.shown or {}))


def safe_cell(value: Any) -> str:
    """A value as text, with an apostrophe before whatever a spreadsheet would run."""
    if value is None:
        return ""
    text = value if isinstance(value, str) else msgspec.json.encode(value).decode()
    if isinstance(value, int | float) or _NUMBER.fullmatch(text):
        return text
    return _FORMULA.sub("'", text)


def _apart(fields: dict[str, Any]) -> dict[str, Any]:
    """Keep an event's fields from overwriting ours."""
    return {f"event.{key}" if key in _OWN_FIELDS else key: value for key, value in fields.items()}


def _vote(ballot: Ballot) -> dict[str, Any]:
    return {
        "labeller": ballot.labeller,
        "label": ballot.label,
        "round": ballot.round,
        "at": datetime.fromtimestamp(int(ballot.at), UTC),
        "counted": ballot.counted,
    }
