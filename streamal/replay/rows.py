"""Rows: events with the labels that a file holds for them."""

import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from streamal.errors import RecordError, StreamalError
from streamal.records import Event
from streamal.replay.cells import Column
from streamal.replay.files import LineError, Record, TextFile, json_records
from streamal.replay.layout import ANSWERS_FIELD, LABELLER_FIELD, Wanted, how_to_map, missing_label
from streamal.replay.tables import Table
from streamal.replay.tidying import tidy_event, tidy_text, whole_numbers
from streamal.settings import Settings
from streamal.settings.values import as_name, fold_name
from streamal.views.events import EventReader, content_id, lookup

MAX_LABEL_CHARACTERS = 200
_ROWS_INSPECTED = 50
_DATE = re.compile(
    r"(\d{4}([-/.])\d\d?\2\d\d?|\d\d?([-/.])\d\d?\3(\d\d){1,2}|\d\d?[- ][A-Z][a-z]{2}[- ]\d{2,4})"
    r"([T ]\d\d?:\d\d[\d:.+ APMZ-]*)?"
)

# A labeller, if named, and their label, or None for a skip.
Opinion = tuple[str | None, str | None]


class Row(NamedTuple):
    """An event with either a `label` that always stands, or `answers` to hand out in order."""

    event: Event
    label: str | None = None
    answers: tuple[Opinion, ...] = ()
    line: int = 0
    labeller: str | None = None  # who gave `label`

    @property
    def votes(self) -> list[tuple[str | None, str]]:
        """Every label of the row, in either form, with its labeller."""
        opinions = self.answers or [(self.labeller, self.label)]
        return [(labeller, label) for labeller, label in opinions if label is not None]


class RowFile:
    """Streams the rows of a JSON Lines or CSV file, gzipped or not.

    A bad row raises `LineError`, or is passed to `on_bad` and left out. A row with no id is named
    after its place, or with `content_ids` after its views. With no `label_field`, labels are not
    read at all; with `needs_labels`, rows that have none at all are an error. `view_names` are the
    names that a model or a service already uses.
    """

    def __init__(
        self,
        path: Path,
        settings: Settings,
        label_field: str | None = "label",
        *,
        view_names: Iterable[str] = (),
        content_ids: bool = False,
        needs_labels: bool = False,
        on_bad: Callable[[LineError], object] | None = None,
    ) -> None:
        self.file = TextFile(path)
        self._wanted = Wanted(settings, label_field, tuple(filter(None, view_names)))
        self._table = None if self.file.is_json() else Table(self.file, self._wanted)
        self._content_ids = content_ids
        self._needs_labels = needs_labels
        self._on_bad = on_bad
        self.notes = self._table.notes if self._table else []

    def __iter__(self) -> Iterator[Row]:
        records = self._table.records() if self._table else json_records(self.file)
        unseen = self._wanted.mapped
        opening: list[Event] = []
        has_labels = False
        for row in read_rows(records, self._wanted, self.file.name, self._content_ids):
            if isinstance(row, Row):
                views = row.event.views.values()
                unseen = [path for path in unseen if not any(path in view for view in views)]
                opening += [row.event] * (len(opening) < _ROWS_INSPECTED)
                has_labels = has_labels or bool(row.votes)
                yield row
            elif self._on_bad:
                self._on_bad(row)
            else:
                raise row
        if self._needs_labels and opening and not has_labels:
            raise StreamalError(f"{self.file.name}: {self._why_no_labels()}")
        self.notes += [f"the field {path!r} is missing or empty in every row" for path in unseen]
        if not opening:
            self.notes.append(f"there are no rows in {self.file.name}")
        texts = _untyped_texts(opening, self._wanted.settings)
        self.notes += [
            f"the dates of {name!r} are read as text, so another way of writing them gives "
            "another result; a number, such as an age in days, would teach more"
            for name, values in texts.items()
            if all(map(_DATE.fullmatch, values))
        ]
        names = [name for name, values in texts.items() if _are_numbers(name, values)]
        if names and not self._table:
            self.notes.append(
                f"the numbers of {names[0]!r} are in quotes, so they are read as names; "
                f"if they are amounts, drop the quotes or map the field as '{names[0]}:number'"
            )

    def _why_no_labels(self) -> str:
        field = self._wanted.label_field or ""
        if self._table:
            names = self._table.names
            is_there = fold_name(field) in map(fold_name, names)
        else:
            values = (record[1] for record in json_records(self.file) if isinstance(record, tuple))
            names = list(next(value for value in values if isinstance(value, dict)))
            is_there = field in names
        if is_there:
            return (
                f"the field {field!r} holds no label; if another does, name it with --label-field"
            )
        return missing_label(field, names)


def rows_of(
    objects: Iterable[Any], settings: Settings, label_field: str = "label"
) -> Iterator[Row]:
    """The rows for objects in memory, which have the form of a JSON Lines file's."""
    for row in read_rows(enumerate(objects, 1), Wanted(settings, label_field), "the rows"):
        if isinstance(row, LineError):
            raise row
        yield row


def read_rows(
    records: Iterable[Record], wanted: Wanted, source: str, content_ids: bool = False
) -> Iterator[Row | LineError]:
    """Turn each record into a row, or into the reason why it is none."""
    wanted.check()
    reader = EventReader(wanted.settings)
    if wanted.view_names:
        reader.expect(wanted.view_names)
    is_mapped, started = bool(wanted.settings.views), False
    has_answers = ANSWERS_FIELD not in wanted.mapped
    for number, record in enumerate(records, 1):
        if isinstance(record, LineError):
            yield record
            continue
        line, value = record
        if not (started or is_mapped) and isinstance(value, dict) and "views" not in value:
            raise LineError(source, line, f'no "views": {how_to_map(list(value), wanted)}')
        try:
            event = tidy_event(reader.from_object(value, unnamed := f"row-{number}"), is_mapped)
            if len(reader.views) < 2:
                _learn_names(reader, event)
            if content_ids and event.id == unnamed:
                event.id = content_id(Event("", whole_numbers(event.views)))
            yield _labelled(event, value, line, wanted.label_field, has_answers)
            started = True
        except RecordError as error:
            yield LineError(source, line, str(error))


def _untyped_texts(events: list[Event], settings: Settings) -> dict[str, list[str]]:
    """The texts in each field that the settings give no type."""
    types = settings.field_types
    texts: dict[str, list[str]] = {}
    for view in (view for event in events for view in event.views.values()):
        for name, value in view.items() if isinstance(view, dict) else ():
            if isinstance(value, str) and name not in types:
                texts.setdefault(name, []).append(value)
    return texts


def _are_numbers(name: str, texts: list[str]) -> bool:
    """Whether a table would have read these texts as numbers."""
    column = Column(name, None)
    column.survey(texts)
    return column.is_numeric


def _learn_names(reader: EventReader, event: Event) -> None:
    names = sorted({*reader.views, *event.views})
    if len(names) > 2:
        raise RecordError("unknown_view", f"there can be two views, and now there are {names}")
    reader.expect(names)


def _labelled(
    event: Event, value: dict[str, Any], line: int, label_field: str | None, has_answers: bool
) -> Row:
    if label_field is None:
        return Row(event, line=line)
    label = _name(lookup(value, label_field), "a label")
    answers = value.get(ANSWERS_FIELD)
    if not (has_answers and isinstance(answers, list)):
        return Row(event, label, (), line, _name(value.get(LABELLER_FIELD), "a labeller"))
    if not all(isinstance(pair, list | tuple) and len(pair) == 2 for pair in answers):
        raise RecordError("bad_answer", 'write "answers" as [[labeller, label], ...]')
    opinions = tuple((_name(who, "a labeller"), _name(said, "a label")) for who, said in answers)
    return Row(event, label, opinions, line)


def _name(value: Any, what: str) -> str | None:
    if value is None or value != value:  # pandas writes NaN for a missing label
        return None
    name = as_name(value)
    if not isinstance(name, str) or len(name) > MAX_LABEL_CHARACTERS:
        raise RecordError(
            "bad_answer", f"{what} must be a number or a short text, not {name!r:.40}"
        )
    return tidy_text(name.encode(errors="replace").decode()) or None
