"""What the trainer hands back."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from streamal.audit.outputs import Report
from streamal.engine.ledger import Entry
from streamal.learn.model import Model
from streamal.messages import SettledLabel


class Notice(NamedTuple):
    """Something that an operator would care about."""

    level: Literal["info", "warning"]
    event: str
    fields: dict[str, Any]


@dataclass
class Ready:
    """The work of one step. Store the first three together, before sending any request."""

    entries: list[Entry] = field(default_factory=list)
    examples: dict[str, bytes | None] = field(default_factory=dict)  # None erases
    labels: dict[str, SettledLabel | None] = field(default_factory=dict)  # None erases
    model: Model | None = None  # a new one
    notices: list[Notice] = field(default_factory=list)
    latencies: list[float] = field(default_factory=list)  # seconds from request to first answer
    erased: bool = False  # the stored checkpoint and model hold an erased event: replace them


@dataclass(frozen=True)
class Status:
    """The figures that the trainer owns."""

    events: int
    requests: dict[str, int]  # by reason, with every reason present
    answers: dict[str, int]  # by outcome, likewise; only `duplicate` restarts from 0
    spend: float
    remaining: int  # requests left under the tightest total or rate, else under the share
    limit: int | None  # the total or rate that `remaining` counts down from
    pending: int
    labels: int  # events that the model learns from
    answers_per_label: float | None
    audit: Report
    drifts: int
    model_version: int  # 0 until there is a model
    paused: bool
    stopped: str | None  # why no training labels are being bought
