"""Answers as they really come, turned into votes for the ledger."""

from collections.abc import Sequence

import msgspec

from streamal.engine.book import Book
from streamal.engine.ledger import Outcome, Requested, Voted
from streamal.errors import RecordError
from streamal.messages import Answer, Scalar
from streamal.settings.values import as_name, fold_name
from streamal.views.decoding import decode
from streamal.views.events import MAX_NAME_LENGTH

_ANSWERS = msgspec.json.Decoder(Answer)


def read_answer(raw: bytes | None) -> Answer:
    """Read a record of the answers topic, or raise RecordError."""
    return decode(raw, _ANSWERS, "bad_answer")


class ClassNames:
    """Understands "Spam " as `spam` and 1 as "1", and never takes 0 for false."""

    def __init__(self, classes: Sequence[str], former: Sequence[str] = ()) -> None:
        self._classes = list(classes)
        self._names = {fold_name(name): name for name in (*former, *classes)}

    def match(self, label: Scalar) -> str:
        """The class that a label means, or raise RecordError."""
        text = as_name(label)
        if (name := self._names.get(fold_name(text))) is None:
            shown = ", ".join(map(repr, self._classes[:20]))
            raise RecordError("unknown_class", f"the label {text[:60]!r} is not one of {shown}")
        return name


def labeller_name(labeller: str | int | None) -> str | None:
    """A labeller as the ledger names them; None is anonymous."""
    name = "" if labeller is None else str(labeller).strip()
    if len(name) > MAX_NAME_LENGTH:
        raise RecordError("bad_answer", f"labeller is longer than {MAX_NAME_LENGTH} characters")
    return name or None


def make_vote(
    book: Book, about: Requested | str, labeller: str | None, label: str | None, now: float
) -> Voted | None:
    """The entry for an answer to a request, or unasked about an event id; None for a duplicate."""
    request = about if isinstance(about, Requested) else None
    event_id = about.event_id if isinstance(about, Requested) else about
    case = book.cases.get(event_id)
    earlier = case.ballot(labeller, request.round if request else 0) if case else None
    outcome: Outcome
    if earlier:
        asked_at = request.at if request else now
        # Unasked, the same word is news once the first has been withdrawn or set aside.
        renewed = request is None and not earlier.counted and label in book.classes
        if earlier.label == (label and book.translate(label, asked_at)[0]) and not renewed:
            return None
        outcome = "corrected"
    elif request is None:
        if label is None:
            raise RecordError("bad_answer", "a skip needs a request_id")
        outcome = "unasked"
    elif label is None:
        outcome = "skipped"
    else:
        outcome = "late" if now >= request.expires_at else "accepted"
    return Voted(now, event_id, request.request_id if request else None, labeller, label, outcome)
