"""What reaches the trainer besides answers: the scorers' summaries and operators' commands."""

from msgspec import Struct

from streamal.records import Event, Kept, Sighting


class Span(Struct, frozen=True, array_like=True):
    """Records that a summary covers, so that a batch which is read again is not counted twice."""

    source: str  # one partition of one topic, by the topic's id
    first: int
    last: int
    events: int


class Summary(Struct, frozen=True):
    """What one scorer saw since its last summary. Its size is bounded per second."""

    spans: list[Span]
    compared: int  # events that both views gave a prediction for
    contended: int  # those on which they disagreed
    sample: list[Sighting]
    candidates: list[Kept]  # the most promising events outside the sample
    classes: tuple[str, ...]  # what the indices in the guesses mean


class Pause(Struct, frozen=True, tag="pause"):
    """Stop spending. Answers are still taken in."""


class Resume(Struct, frozen=True, tag="resume"):
    """Spend again."""


class ForgetEvent(Struct, frozen=True, tag="forget_event"):
    """Erase an event's content. Its spend stays on record."""

    event_id: str


class ForgetLabeller(Struct, frozen=True, tag="forget_labeller"):
    """Withdraw the votes that a labeller has cast since a time."""

    labeller: str
    since: float = 0.0


class ImportLabel(Struct, frozen=True, tag="import"):
    """A label that the user already has. Sending it twice adds nothing."""

    event: Event
    label: str
    labeller: str | None = None


Command = Pause | Resume | ForgetEvent | ForgetLabeller | ImportLabel
