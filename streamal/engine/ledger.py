"""The ledger's entries. They hold no event content, and every later release must read them."""

from typing import Literal

import msgspec

from streamal.audit.draws import Draw
from streamal.errors import StreamalError
from streamal.messages import Reason

FORMAT = 1

Outcome = Literal["accepted", "late", "skipped", "corrected", "unasked"]


class _Entry(msgspec.Struct, frozen=True, omit_defaults=True, gc=False, tag=str.lower):
    at: float  # seconds since the epoch


class Opened(_Entry, frozen=True):
    """The first entry."""

    format: int
    ledger_id: str  # salts the request ids
    source: str  # the events topic


class Configured(_Entry, frozen=True):
    """The settings that give other entries their meaning have changed."""

    classes: tuple[str, ...]
    share: str | None  # of the events, as a fraction
    successors: dict[str, tuple[str, ...]] = {}  # of each class that was renamed, merged or split


class Named(_Entry, frozen=True):
    """The views' names. The second is empty until it has been seen."""

    views: tuple[str, str]
    renamed: dict[str, str] = {}


class Requested(_Entry, frozen=True):
    """One answer is paid for. It is committed before any labeller can see the request."""

    request_id: str
    event_id: str
    reason: Reason
    round: int
    expires_at: float
    cost: float
    exclude: tuple[str, ...] = ()
    stage: int = 0  # the strategy's own round


class Published(_Entry, frozen=True):
    """These requests are on the requests topic."""

    request_ids: tuple[str, ...]


class Expired(_Entry, frozen=True):
    """These requests are no longer pending. They stay spent."""

    request_ids: tuple[str, ...]


class Voted(_Entry, frozen=True):
    """An answer. It replaces the same labeller's earlier answer to the same request."""

    event_id: str
    request_id: str | None  # None if nobody asked
    labeller: str | None
    label: str | None  # None for a skip
    outcome: Outcome


class Settled(_Entry, frozen=True):
    """These events' labels, or their removal, are on the labels topic."""

    labels: dict[str, str | None]


class Drawn(_Entry, frozen=True):
    """An event was drawn for the audit."""

    event_id: str
    draw: Draw


class Progress(_Entry, frozen=True):
    """How far the trainer had read when it wrote the entries before this one."""

    events: int
    marks: dict[str, int] = {}  # the last offset counted, for each partition that has moved
    positions: dict[str, int] = {}  # in the trainer's own input topics
    banked: dict[str, float] = {}  # the allowance that each rate has in hand
    model_version: int = 0


class Paused(_Entry, frozen=True):
    """An operator stopped or restarted spending."""

    paused: bool


class Stopped(_Entry, frozen=True):
    """The audit stopped the buying of training labels or, with no reason, restarted it."""

    reason: str | None


class Drifted(_Entry, frozen=True):
    """The stream changed at about this event."""

    position: int


class Erased(_Entry, frozen=True):
    """An event's content is gone, and it is never asked about again."""

    event_id: str


class Withdrawn(_Entry, frozen=True):
    """A labeller's votes since a time no longer count."""

    labeller: str
    since: float


Entry = (
    Opened
    | Configured
    | Named
    | Requested
    | Published
    | Expired
    | Voted
    | Settled
    | Drawn
    | Progress
    | Paused
    | Stopped
    | Drifted
    | Erased
    | Withdrawn
)

_DECODER: "msgspec.json.Decoder[Entry]" = msgspec.json.Decoder(Entry)


def encode_entry(entry: Entry) -> bytes:
    """One record of the ledger topic."""
    return msgspec.json.encode(entry)


def decode_entry(raw: bytes) -> Entry:
    """Read a record of the ledger topic. One that cannot be read may be spend, so it stops us."""
    try:
        return _DECODER.decode(raw)
    except (ValueError, RecursionError) as error:
        raise StreamalError(
            f"the ledger holds a record that this release cannot read ({error}): "
            "it was written by a newer release, or by something other than streamal"
        ) from None
