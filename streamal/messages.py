"""The public wire messages: JSON in UTF-8. Unknown fields are ignored."""

from datetime import datetime
from typing import Any, Literal

from msgspec import UNSET, Struct, UnsetType

Reason = Literal["seed", "contention", "uncertain", "agreement", "audit", "repeat"]
Scalar = str | int | float | bool


class Request(Struct, frozen=True):
    """One paid answer. Delivery is at least once, so a labeller drops ids that it has seen."""

    request_id: str
    event_id: str
    reason: Reason
    round: int
    classes: tuple[str, ...]
    exclude_labellers: tuple[str, ...]
    expires_at: datetime
    event: dict[str, Any]


class Answer(Struct, frozen=True, omit_defaults=True):
    """A label, or null for a skip, for one of: a request, a stored event or a whole event."""

    label: Scalar | UnsetType | None = UNSET
    request_id: str | None = None
    labeller: str | int | None = None
    event_id: str | int | None = None
    event: dict[str, Any] | None = None


class Prediction(Struct, frozen=True, gc=False):
    """What the model said of an event on arrival. The label is null until there is a model."""

    id: str
    label: str | None
    probabilities: dict[str, float]
    views: dict[str, str | None]
    model: int


class SettledLabel(Struct, frozen=True, omit_defaults=True):
    """An event's label once no more answers are awaited. A later one replaces it."""

    event_id: str
    label: str
    confidence: float
    answers: int
    ambiguous: bool = False
