"""Labelled rows, read once and kept in a temporary database, so that memory stays flat."""

import sqlite3
import weakref
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

import msgspec
import numpy as np

from streamal.errors import StreamalError
from streamal.records import Event
from streamal.replay.files import LineError
from streamal.replay.rows import Opinion, Row
from streamal.settings.schema import MAX_CLASSES
from streamal.settings.values import fold_name

_SCHEMA = """
    PRAGMA journal_mode = OFF;
    CREATE TABLE events (position INTEGER PRIMARY KEY, is_first INTEGER, event BLOB);
    CREATE TABLE labels (id TEXT PRIMARY KEY, labels BLOB) WITHOUT ROWID;
    CREATE TABLE labelled (rank INTEGER PRIMARY KEY, position INTEGER);
"""


class Labels(NamedTuple):
    """What a row holds for the simulated labellers."""

    label: str | None
    answers: tuple[Opinion, ...]

    @property
    def truth(self) -> str | None:
        """What to judge a prediction by: the label, or else the commonest answer, folded."""
        said = [self.label] if self.label else [label for _, label in self.answers if label]
        return Counter(map(fold_name, said)).most_common(1)[0][0] if said else None


class Tally:
    """How many rows have some trait, and where the first one is."""

    def __init__(self) -> None:
        self.count = 0
        self.first_line = 0

    def add(self, line: int) -> None:
        """Count one more."""
        self.count += 1
        self.first_line = self.first_line or line

    def __str__(self) -> str:
        if self.count == 1:
            return f"1 row (line {self.first_line})"
        return f"{self.count:,} rows (the first on line {self.first_line})"


_decode_event = msgspec.json.Decoder(Event).decode
_decode_labels = msgspec.json.Decoder(Labels).decode


class Recording:
    """A stream that can be played many times. Events and their labels are kept apart."""

    def __init__(self, rows: Iterable[Row], source: str = "the rows") -> None:
        self.source = source
        self.rows = 0
        self.size_bytes = 0
        self.repeated = Tally()
        self.unlabelled = Tally()
        self.has_text = False
        self._uses: Counter[str] = Counter()
        self._first_lines: dict[str, int] = {}
        # An empty name means a file that vanishes. Any thread's collector may close it.
        self._database = sqlite3.connect("", check_same_thread=False)
        weakref.finalize(self, self._database.close)
        try:
            self._database.executescript(_SCHEMA)
            for row in rows:
                self._add(row)
        except sqlite3.OperationalError as error:
            raise StreamalError(
                f"cannot keep a temporary copy of {source} ({error}); set TMPDIR to a larger disk"
            ) from None
        if not self.rows:
            raise StreamalError(f"there are no rows in {source}")

    @property
    def distinct(self) -> int:
        """The number of events: a row that repeats an id is not a new one."""
        return self.rows - self.repeated.count

    @property
    def classes(self) -> list[str]:
        """The sorted labels. Of those that differ only in case, the most used spelling stands."""
        spellings: dict[str, str] = {}
        for label, _ in self._uses.most_common():
            spellings.setdefault(fold_name(label), label)
        return sorted(spellings.values())

    def check_labels(self, classes: Iterable[str]) -> None:
        """Refuse a label that is none of `classes`."""
        known = {fold_name(name): name for name in classes}
        for label, line in self._first_lines.items():
            if fold_name(label) not in known:
                cause = f"the label {label!r} is not one of the classes {list(known.values())}"
                raise LineError(self.source, line, cause)

    def notes(self, *, of_labels: bool = True) -> Iterator[str]:
        """What the file's owner may not expect."""
        if self.repeated.count:
            yield (
                f"an earlier id is used again in {self.repeated}: those get a prediction, but only "
                "an id's first row is asked about. If they are other events, set --id-field"
            )
        if not of_labels:
            return
        if self.unlabelled.count:
            yield f"no label in {self.unlabelled}: asking about one costs an answer, a skip"
        lone = (label for label in self.classes if self._uses[label] == 1)
        for label in islice(lone, 3):
            yield f"the class {label!r} is used only once, on line {self._first_lines[label]}"

    def play(self) -> Iterator[tuple[Event, bool]]:
        """Each row's event, and whether its id is new."""
        query = "SELECT event, is_first FROM events ORDER BY position"
        return ((_decode_event(event), bool(new)) for event, new in self._database.execute(query))

    def sample(self, size: int, rng: np.random.Generator) -> list[Event]:
        """Up to `size` of the labelled events, drawn uniformly and shuffled."""
        labelled = self.distinct - self.unlabelled.count
        query = "SELECT event FROM events JOIN labelled USING (position) WHERE rank = ?"
        ranks = rng.choice(labelled, min(size, labelled), replace=False).tolist()
        rows = (self._database.execute(query, (rank + 1,)).fetchone() for rank in ranks)
        return [_decode_event(event) for (event,) in rows]

    def row_of(self, event_index: int) -> int:
        """The row of the event that follows `event_index` distinct others."""
        query = "SELECT position FROM events WHERE is_first ORDER BY position LIMIT 1 OFFSET ?"
        found = self._database.execute(query, (event_index,)).fetchone()
        return int(found[0]) if found else self.rows

    def labels(self, event_id: str) -> Labels:
        """What an event's first row holds."""
        query = "SELECT labels FROM labels WHERE id = ?"
        return _decode_labels(self._database.execute(query, (event_id,)).fetchone()[0])

    def __contains__(self, event_id: str) -> bool:
        query = "SELECT 1 FROM labels WHERE id = ?"
        return self._database.execute(query, (event_id,)).fetchone() is not None

    def _add(self, row: Row) -> None:
        execute, encode = self._database.execute, msgspec.json.encode
        labels = (row.event.id, encode(Labels(row.label, row.answers)))
        is_first = execute("INSERT OR IGNORE INTO labels VALUES (?, ?)", labels).rowcount
        event = encode(row.event)
        execute("INSERT INTO events VALUES (?, ?, ?)", (self.rows, is_first, event))
        self.size_bytes += len(event)
        self.rows += 1
        if self.rows <= 100:
            self.has_text |= any(map(_is_prose, row.event.views.values()))
        if not is_first:
            self.repeated.add(row.line)
        elif not (votes := row.votes):
            self.unlabelled.add(row.line)
        else:
            execute("INSERT INTO labelled (position) VALUES (?)", (self.rows - 1,))
            for _, label in votes:
                self._count(label, row.line)

    def _count(self, label: str, line: int) -> None:
        self._uses[label] += 1
        self._first_lines.setdefault(label, line)
        if len(self._uses) > MAX_CLASSES:
            cause = f"more than {MAX_CLASSES:,} different labels; is --label-field the right one?"
            raise LineError(self.source, line, cause)


def _is_prose(view: object) -> bool:
    if isinstance(view, dict):
        return any(isinstance(value, str) and value.count(" ") > 2 for value in view.values())
    return isinstance(view, str)
