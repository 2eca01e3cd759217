"""Turn a file of labels into commands for the trainer."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

from streamal.engine.answers import ClassNames
from streamal.engine.book import Book
from streamal.engine.inputs import ImportLabel
from streamal.errors import RecordError, StreamalError
from streamal.replay.files import LineError
from streamal.replay.rows import Row, RowFile
from streamal.settings import Settings

_BAD_ROWS_SHOWN = 5


class LabelFile:
    """Reads the file twice: first to check all of it, so that a bad row stops us before we send.

    Of the rows that give one labeller's word on one event, only the last is sent. Otherwise a
    second import would change that vote and change it back.
    """

    def __init__(
        self,
        path: Path,
        settings: Settings,
        book: Book,
        label_field: str,
        *,
        labeller: str | None = None,
        skip_bad_rows: bool = False,
    ) -> None:
        # The trainer would turn every row into a dead letter.
        if book.classes and not set(settings.classes) <= set(book.classes):
            raise StreamalError(
                f"the service's classes are {list(book.classes)}: "
                "run it with the new ones before you import"
            )
        views = [settings.renamed_views.get(old, old) for old in book.views or () if old]
        if settings.views and not set(views) <= set(settings.views):
            raise StreamalError(f"the service's views are {views}, not {list(settings.views)}")
        self._rows = RowFile(
            path,
            settings,
            label_field,
            view_names=views,
            content_ids=True,
            needs_labels=True,
            on_bad=self._bad,
        )
        self._classes = ClassNames(settings.classes)
        self._book = book
        self._labeller = labeller
        self._skip_bad_rows = skip_bad_rows
        self._last_line: dict[tuple[str, str | None], int] = {}
        self._left_out = Counter[str]()
        self._bad_rows: list[str] = []
        self._first_bad: LineError | None = None
        self.file = self._rows.file
        self.by_class = Counter[str]()
        self.known = 0  # of the labels in `by_class`, those that the service had already

    def notes(self) -> list[str]:
        """What was odd, once the file is checked."""
        counts = [f"left out {what}: {count:,}" for what, count in self._left_out.items() if count]
        return [*self._rows.notes, *self._bad_rows, *counts]

    def check(self, progress: Callable[[float], None]) -> None:
        """The first pass. It raises at a bad row, unless told to skip them."""
        for row, command in self._read(progress):
            key = (command.event.id, command.labeller)
            self._left_out["labels that a later row replaces"] += key in self._last_line
            self._last_line[key] = row.line
        if not self._last_line:
            cause = f"; the first bad row is {self._first_bad}" if self._first_bad else ""
            raise StreamalError(f"{self.file.name} has no usable label{cause}")

    def commands(self, progress: Callable[[float], None]) -> Iterator[ImportLabel]:
        """The second pass."""
        for row, command in self._read(progress):
            if self._last_line.get((command.event.id, command.labeller)) == row.line:
                self.by_class[command.label] += 1
                rounds = self._rounds_that_said(command)
                known = bool(rounds) or (_is_nameless(command.labeller) and self._is_echo(row))
                self.known += known
                # An export holds the paid answers too, which must not come back as second votes.
                if not known or 0 in rounds:
                    yield command

    def _is_echo(self, row: Row) -> bool:
        """Whether a row's nameless votes only repeat what the service has, as an export's do."""
        if (case := self._book.cases.get(row.event.id)) is None:
            return False
        said = Counter[str | None](
            label for labeller, label in self._votes(row).items() if _is_nameless(labeller)
        )
        counted = [ballot for ballot in case.ballots if ballot.counted]
        imported = Counter(b.label for b in counted if not b.round and _is_nameless(b.labeller))
        is_correction = not imported <= said and set(said) != {case.settled}
        return said <= Counter(ballot.label for ballot in counted) and not is_correction

    def _rounds_that_said(self, command: ImportLabel) -> set[int]:
        """Where the service has this labeller's word already; 0 is an earlier import."""
        if (case := self._book.cases.get(command.event.id)) is None:
            return set()
        own = [b for b in case.ballots if b.counted and b.labeller == command.labeller]
        if command.labeller is None:  # two answers with no name may be two people's
            own = [ballot for ballot in own if ballot.round == 0]
        if any(ballot.round == 0 and ballot.label != command.label for ballot in own):
            return set()  # it replaces an earlier import
        return {ballot.round for ballot in own if ballot.label == command.label}

    def _read(self, progress: Callable[[float], None]) -> Iterator[tuple[Row, ImportLabel]]:
        for count, row in enumerate(self._rows):
            if count % 500 == 0:
                progress(self.file.bytes_read)
            self._left_out["rows with no label"] += not row.votes
            try:
                votes = self._votes(row)
            except RecordError as error:
                self._bad(LineError(self.file.name, row.line, str(error)))
                continue
            for labeller, label in votes.items():
                yield row, ImportLabel(row.event, label, labeller)

    def _votes(self, row: Row) -> dict[str | None, str]:
        votes: dict[str | None, str] = {}
        anonymous = 0
        for labeller, label in row.votes:
            if labeller is None:
                # The ledger keeps one unasked vote for each name, so these need a name each.
                anonymous += 1
                first = self._labeller
                labeller = first if anonymous == 1 else f"{first or 'anonymous'}-{anonymous}"
            votes[labeller] = self._classes.match(label)
        return votes

    def _bad(self, error: LineError) -> None:
        if not self._skip_bad_rows:
            raise error
        self._first_bad = self._first_bad or error
        self._left_out["bad rows"] += 1
        if len(self._bad_rows) < _BAD_ROWS_SHOWN:
            self._bad_rows.append(f"left out {error}")


def _is_nameless(labeller: str | None) -> bool:
    return labeller is None or bool(re.fullmatch(r"anonymous-\d+", labeller))
